"""`camvr data build NAME`. A builder is a function, whose parameters are its flags."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from camvr.cli.options import add_commands, add_flags, add_json_option, given, print_json

if TYPE_CHECKING:
    from camvr.data import BuildReport

_FILE, _FOLDER = "a new .jsonl file", "a new folder"
_COCO = {"annotations": "FILE: a COCO instances file", "images": "DIR: the folder of its photos"}
_SKIP = "leave out, and list, what has no picture"


def build(parser: ArgumentParser) -> None:
    """Build a data set."""
    builders = (mtif, visdial, aokvqa, locomo, sgd, objects, persona, facts, scenes, rounds, edits, everyday)
    add_commands(parser, {builder.__name__: builder for builder in builders}, metavar="NAME")


def _offer(
    parser: ArgumentParser, builder: Callable[..., Any], summary: Callable[[Any], str] | None = None, /, **meanings: str
) -> None:
    """`summary` says what was written, from the builder's counts. Without it, the builder gives a `BuildReport`."""

    def run(args: Namespace) -> None:
        made = builder(**given(args, builder))
        if summary is None:
            _print_report(made, args)
        else:
            print_json(made) if args.json else print(f"Wrote {summary(made)} to {args.out}")

    add_flags(parser, builder, **meanings)
    add_json_option(parser)
    parser.set_defaults(run=run)


def _print_report(report: "BuildReport", args: Namespace) -> None:
    totals = {"dialogues": report.dialogues, "turns": report.turns, "images": report.images}
    if args.json:
        print_json({**totals, **report.counts, "skipped": report.skipped})
        return
    print(f"Wrote {', '.join(f'{count} {name}' for name, count in totals.items())} to {args.out}")
    counts = {**report.counts, "skipped": len(report.skipped)}
    print(", ".join(f"{name.replace('_', ' ')}: {count}" for name, count in counts.items()))


def mtif(parser: ArgumentParser) -> None:
    """Generate multi-step dialogues about drawn scenes or annotated photos."""
    from camvr.data import MtifSettings, build_mtif

    def run(args: Namespace) -> None:
        earlier = MtifSettings.load(args.config) if args.config else MtifSettings()
        settings = replace(earlier, **given(args, MtifSettings))
        summary = build_mtif(settings=settings, **given(args, build_mtif))
        sizes = ", ".join(f"{size} {split}" for split, size in settings.split_sizes().items())
        print_json(summary) if args.json else print(f"Wrote {sizes} dialogues to {args.out}")

    add_flags(parser, build_mtif, out=_FOLDER, workers="processes; the files stay the same")
    parser.add_argument("--config", help="the mtif.json of an earlier build; flags override it")
    add_flags(
        parser,
        MtifSettings,
        suite="basic is the demo's short dialogues",
        dialogues="in all three splits",
        seed="",
        val_dialogues="(default: a tenth)",
        test_dialogues="(default: a tenth)",
        train_scenes="fewer are quicker to draw and to encode (default: one for each training dialogue)",
        min_turns="at least 2",
        max_turns="at most 100; only test reaches it",
        kinds="KIND: such as reference,undo,rule (default: all)",
        render="draw the scenes' pictures (default: yes)",
        **_COCO,
    )
    add_json_option(parser)
    parser.set_defaults(run=run)


def visdial(parser: ArgumentParser) -> None:
    """Convert a split of VisDial v1.0."""
    from camvr.data import build_visdial

    _offer(
        parser,
        build_visdial,
        annotations="FILE: a split's file, such as visdial_1.0_val.json",
        images="DIR: the folder of the pictures, or the one that holds train2014/, val2014/, etc.",
        out=_FILE,
        dense="FILE: the split's dense annotations, for NDCG",
        candidates="keep each round's 100 answers (default: not for train, unless it has --dense)",
        skip_missing=_SKIP,
    )


def aokvqa(parser: ArgumentParser) -> None:
    """Make dialogues from a split of A-OKVQA."""
    from camvr.data import build_aokvqa

    _offer(
        parser,
        build_aokvqa,
        annotations="FILE: a split's file, such as aokvqa_v1p0_val.json",
        images="DIR: the folder of the pictures, or the one that holds val2017/, etc.",
        out=_FILE,
        single_turn="ask each question whole, as the leaderboard does",
        skip_missing=_SKIP,
    )


def locomo(parser: ArgumentParser) -> None:
    """Convert LoCoMo's long conversations and questions, for evaluation only."""
    from camvr.data import build_locomo

    _offer(
        parser,
        build_locomo,
        annotations="FILE: locomo10.json",
        out=_FILE,
        split="dev is the first three conversations, test the others, and all is both",
        errors="FILE: the audit's errors.json, whose questions are left out",
    )


def sgd(parser: ArgumentParser) -> None:
    """Join Schema-Guided Dialogues, and ask about values given and changed."""
    from camvr.data import build_sgd

    _offer(
        parser,
        build_sgd,
        annotations="DIR: a split's folder, with its schema.json",
        out=_FILE,
        join="published dialogues in each",
        keep="NAME: use only these services or domains, such as Hotels_2 or Banks",
        leave_out="NAME: use no dialogue with one of these services or domains",
        seed="",
    )


def objects(parser: ArgumentParser) -> None:
    """Make dialogues about the objects in several photos, from their boxes."""
    from camvr.data import build_objects

    _offer(
        parser,
        build_objects,
        **_COCO,
        out=_FILE,
        min_photos="in a dialogue",
        max_photos="at most 16",
        min_area="the least share of its photo that an object's box covers",
        max_area="the greatest such share",
        rounds="dialogues that each photo is in; their questions repeat objects",
        undescribed="leave out the turns that name an object, so that a photo can be found only by its look",
        presence="also ask if an object is there; no box then means no",
        pointing="make dialogues that teach the focus, from every box",
        part="SHARE: of the photos by name, as in 0 0.8",
        skip_missing=_SKIP,
        seed="",
    )


def persona(parser: ArgumentParser) -> None:
    """Join Synthetic-Persona-Chat, and ask what the speakers revealed."""
    from camvr.data import build_persona

    _offer(parser, build_persona, annotations="FILE: its CSV files", out=_FILE, join="conversations in each", seed="")


def facts(parser: ArgumentParser) -> None:
    """Generate long chats in which facts are told, changed and asked for."""
    from camvr.data import build_facts

    _offer(
        parser,
        build_facts,
        out=_FILE,
        dialogues="",
        chatter="FILE: a dialogue file whose turns serve as idle talk",
        **_COCO,
        photos="how many of them to use, from the first",
        seed="",
    )


def scenes(parser: ArgumentParser) -> None:
    """Draw scenes with ten-round dialogues, for search by conversation."""
    from camvr.data.scenes import build_scenes

    _offer(
        parser,
        build_scenes,
        lambda counts: f"{', '.join(f'{count} {split}' for split, count in counts.items())} dialogues",
        out=_FOLDER,
        **dict.fromkeys(("train", "val", "test"), "scenes"),
        train_dialogues="for each training scene",
        seed="",
    )


def rounds(parser: ArgumentParser) -> None:
    """Make search dialogues of yes and no about photos, from their boxes."""
    from camvr.data.rounds import build_rounds

    _offer(
        parser,
        build_rounds,
        "{0[dialogues]} dialogues".format,
        **_COCO,
        out="a new .json file",
        dialogues="for each photo",
        rounds="after the opening, while things are left to ask",
        take_backs="the share of answers that are wrong at first",
        wordings="FILE: a YAML file of wordings, in place of camvr's",
        skip_missing=_SKIP,
        seed="",
    )


def edits(parser: ArgumentParser) -> None:
    """Draw scenes and queries that edit them, for `camvr eval-composed`."""
    from camvr.data.edits import build_edits

    summary = "{0[queries]} queries and {0[images]} pictures".format
    _offer(parser, build_edits, summary, out=_FOLDER, queries="each adds three pictures", seed="")


def everyday(parser: ArgumentParser) -> None:
    """Write everyday chat with facts to recall and a photo in view."""
    from camvr.data.everyday.build import build_everyday

    def load(name: Any) -> Any:
        from camvr.dialogue.loading import load_plain

        return load_plain(name)

    parser.set_defaults(load=load)
    _offer(
        parser,
        build_everyday,
        "{0[dialogues]} dialogues with {0[views]} photos".format,
        out=_FOLDER,
        images="DIR: your photos, in any subfolders (default: those that come with scikit-image)",
        backbone="the model that you will train, whose own answers are mixed in",
        dialogues="",
        views="the most photos to use; each costs the backbone eight answers",
        feature_cache="DIR: keeps the encoded photos, as in training",
        seed="",
    )
