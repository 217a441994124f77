"""The head and the losses against the paper's equations, written out for one dialogue with no batch and no masks."""

import math
import random

import pytest
import torch
from torch.nn import functional as F

from camvr import MaqiuConfig, MaqiuModel
from camvr.encoders import tiny
from camvr.modules import VCMU, AttentionRead, GatedWrite
from camvr.retrieval.maqiu.gallery import Gallery
from camvr.retrieval.maqiu.memory import least_similar
from camvr.training.search import trainer
from tests.helpers import assert_close
from tests.retrieval.made import ROUNDS, make_head, random_gallery


def x_attn(block, queries, sources):
    """torch's own attention, with the block's weights."""
    parts, layer = (
        (block.read.query, block.read.key, block.read.value),
        torch.nn.MultiheadAttention(queries.shape[1], 4),
    )
    layer.in_proj_weight.copy_(torch.cat([part.weight for part in parts]))
    layer.in_proj_bias.copy_(torch.cat([part.bias for part in parts]))
    layer.out_proj.load_state_dict(block.read.out.state_dict())
    return block.write.norm(queries + layer(queries, sources, sources)[0])


def cos(first, second):
    return float(first @ second / first.norm() / second.norm())


@torch.no_grad()
def transcription(model, rounds, images):
    head, config = model.head, model.config
    repository, queries = [], []

    def pool(vectors):
        alpha = torch.softmax(vectors @ head.pool.score.weight[0], dim=0)
        return sum(share * vector for share, vector in zip(alpha, vectors, strict=True))  # Eq. 4

    def write(memory, words):
        attended = x_attn(head.attend, memory, words)
        if config.write == "attention":
            return attended
        joined = torch.cat([attended, memory], dim=1)
        gate = torch.sigmoid(head.gated_write.gate(joined))
        return (1 - gate) * memory + gate * torch.tanh(head.gated_write.candidate(joined))

    for t, text in enumerate(rounds):
        encoded = model.encoder.encode_text([text]).rows()[0]
        words, cls = head.narrow(encoded.tokens[0]), head.narrow(encoded.summary[0])
        if t == 0:
            memory = first = write(head.tokens, words)  # Eq. 1
        else:
            memory = write(memory, words)  # Eq. 2
        earlier = range(0 if config.recall_caption else 1, t)
        if config.use_recall and t >= config.recall_from:
            similarity = {i: cos(pool(memory), repository[i][0]) for i in earlier}
            chosen = sorted(earlier, key=similarity.get)[: config.recall_count]  # Eq. 6
            total = sum(math.exp(similarity[j]) for j in chosen)
            weights = {i: 1 - math.exp(similarity[i]) / total for i in chosen}  # Eq. 7
            if config.recall_rule == "all":
                weights = {i: (t - i) / sum(t - j for j in earlier) for i in earlier}
            recalled = sum(weight * repository[i][1] for i, weight in weights.items())
            memory = x_attn(head.attend, memory, recalled[None])  # Eq. 8
        entry = {"memory": pool(x_attn(head.attend, first, words)), "summary": cls}  # Eq. 3
        repository.append((entry[config.recall_key], entry[config.recall_value]))  # Eq. 5
        refined = memory
        if t and config.use_visual_history:
            best = sorted(images, key=lambda image: -cos(queries[-1], image))[: config.visual_history]  # Eq. 9
            refined = x_attn(head.refine, memory, head.project_images(torch.stack(best)))  # Eq. 10
        queries.append(head.project_query(pool(refined)))
    return F.normalize(torch.stack(queries), dim=1)


VARIANTS = [
    {},
    {"encoder": "tiny:clip"},
    {"encoder": "tiny:siglip", "memory_dim": 16},
    {"write": "gated"},
    {"use_recall": False},
    {"use_visual_history": False},
    {"recall_count": 3},
    {"recall_caption": True, "recall_from": 2},
    {"recall_rule": "all"},
    {"recall_key": "summary"},
    {"recall_value": "memory"},
    {"visual_history": 100},
]


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_every_round_of_a_ragged_batch_follows_equations_1_to_10(variant):
    model = make_head(zero_shot_start=False, clauses=False, **variant)
    gallery, dialogues = random_gallery(model), [ROUNDS[::-1][:4], ROUNDS, ROUNDS[2:3]]
    for rounds, queries in zip(dialogues, model(dialogues, gallery).queries, strict=True):
        assert_close(queries[: len(rounds)], transcription(model, rounds, gallery.vectors), 2e-5)


def test_one_recalled_round_has_the_whole_weight():
    keys = torch.tensor([[[1.0, 0], [-1, 0.1], [0, 1]]])
    assert least_similar(torch.tensor([[1.0, 0]]), keys, 1).tolist() == [[0, 1, 0]]


def test_the_head_is_made_of_the_dialogue_memorys_classes():
    head, vcmu = make_head().head, VCMU(text_dim=8, picture_dim=8, dim=8, initial_slots=1, learned_initial=False)
    for block in (head.attend, head.refine):
        assert type(block.read) is type(vcmu.attention_read) is AttentionRead
        assert type(block.write) is type(vcmu.gated_write) is GatedWrite


@pytest.mark.parametrize("encoder", tiny.BUILDERS)
@pytest.mark.parametrize("fusion", ["memory", "mean", "icf"])
@pytest.mark.parametrize(("clauses", "rounds"), [(False, ROUNDS), (True, ["a red bus", "what colour? red", "rain"])])
def test_an_untrained_head_is_the_mean_of_the_encoders_own_embeddings(encoder, fusion, clauses, rounds):
    model = MaqiuModel.from_encoder(encoder, MaqiuConfig(fusion=fusion, clauses=clauses), dtype="float32")
    expected = F.normalize(torch.from_numpy(model.encoder.embed_texts(rounds)).cumsum(dim=0), dim=1)
    assert_close(model([rounds], random_gallery(model)).queries[0], expected, 1e-5)


def test_an_untrained_head_is_the_search_with_no_head():
    head, none = (MaqiuModel.from_encoder("tiny:clip", MaqiuConfig(fusion=name)) for name in ("memory", "signed"))
    assert_close(*(model([ROUNDS], random_gallery(head)).queries for model in (head, none)), 1e-5)


@pytest.mark.parametrize("fusion", ["sim_agg", "iws", "icf"])
@torch.no_grad()
def test_the_papers_baselines(fusion):
    model = make_head(fusion=fusion, zero_shot_start=False, clauses=False)
    head, encoded = model.head, model.encoder.encode_text(ROUNDS)
    features, expected = encoded.embedding + head.correction(encoded.summary), []
    for t, feature in enumerate(features):
        earlier, so_far = expected[-1] if t else feature, features[: t + 1]
        if fusion == "sim_agg":
            expected.append(sum(math.exp(cos(one, so_far.sum(dim=0))) * one for one in so_far))
        elif fusion == "iws":
            expected.append(head.share.sigmoid() * feature + (1 - head.share.sigmoid()) * earlier)
        else:
            expected.append(head.mlp(torch.cat([earlier, feature])))
    assert_close(model([ROUNDS], random_gallery(model)).queries[0], F.normalize(torch.stack(expected), dim=1), 1e-5)


def log_share(own, rivals, temperature):
    return math.log(math.exp(own / temperature) / sum(math.exp(one / temperature) for one in [own, *rivals]))


@pytest.mark.parametrize("seed", range(12))
def test_the_losses_follow_equations_11_and_12(seed):
    """With dialogues of unequal lengths, of which some share a picture."""
    torch.manual_seed(seed)
    rng, tau = random.Random(seed), 0.1
    size = rng.randint(1, 5)
    targets, lengths = rng.choices(range(6), k=size), rng.choices(range(1, 5), k=size)
    q, v = F.normalize(torch.randn(size, 4, 8), dim=2), F.normalize(torch.randn(6, 8), dim=1)
    pool = [rng.sample(range(6), 3) for _ in targets]
    by_round, hard_by_round = [], []
    for t in range(max(lengths)):
        batch, total, hard = [i for i in range(size) if lengths[i] > t], 0, 0
        for i in batch:
            own, others = cos(q[i, t], v[targets[i]]), [j for j in batch if targets[j] != targets[i]]
            total += log_share(own, [cos(q[i, t], v[targets[j]]) for j in others], tau)
            total += log_share(own, [cos(v[targets[i]], q[j, t]) for j in others], tau)
            hard += log_share(own, [cos(q[i, t], v[row]) for row in pool[i] if row != targets[i]], tau)
        by_round.append(-total / (2 * len(batch)))  # Eq. 11
        hard_by_round.append(-hard / len(batch))
    is_real, rows = torch.arange(4) < torch.tensor(lengths)[:, None], torch.tensor(targets)
    found = {
        "in batch": trainer.contrastive(q.requires_grad_(), rows, is_real, Gallery(v), tau),
        "hard": trainer.hard_negative(q, rows, torch.tensor(pool), Gallery(v), tau),
    }
    for values, expected in zip(found.values(), (by_round, hard_by_round), strict=True):
        loss = (trainer.round_weights(is_real) * values).sum()
        assert loss.item() == pytest.approx(sum(expected) / len(expected), abs=1e-4)  # Eq. 12
        (gradient,) = torch.autograd.grad(loss, q)
        assert gradient.isfinite().all() and not gradient[~is_real].any()


def test_a_tie_or_a_broken_query_counts_against_the_target():
    gallery = Gallery(torch.tensor([[1.0, 0], [1, 0], [0, 1]]))
    queries = torch.tensor([[[1.0, 0], [0, 1], [torch.nan, 0]]])
    assert gallery.ranks(queries, torch.tensor([0])).tolist() == [[1, 2, 2]]
    assert gallery.ranks(queries, torch.tensor([2])).tolist() == [[2, 0, 2]]
