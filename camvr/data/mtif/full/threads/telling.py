"""Threads about what the user says apart from the picture: facts, standing rules and small talk."""

from camvr.data.mtif.full.language.vocabulary import PAINTS, PROPERTIES
from camvr.data.mtif.full.program import Step
from camvr.data.mtif.full.threads.planner import Block, Plan, Planner
from camvr.data.mtif.full.threads.referring import glance


def recall(planner: Planner, corrected: bool = False) -> Plan:
    sort = planner.rng.choice(list(PROPERTIES))
    topics, values = planner.vocabulary.topics(sort, planner.rng.choice((1, 2, 3))), planner.vocabulary.rivals(sort)
    if not topics:
        return None
    facts = [Step("fact", values=fact, sort=sort) for fact in zip(topics, values, strict=False)]
    lines = [planner.with_rivals(facts, values, sort)]
    if corrected:
        correction = Step("correct_fact", values=(topics[0], values[-1]), sort=sort)
        lines.append(planner.with_rivals([correction], values, sort))
    return [[line] for line in (*lines, [Step("ask_fact", values=(topics[0],), sort=sort)])]


def rule(planner: Planner) -> Plan:
    if planner.world.rule:
        return None
    scope = planner.rng.choice(("color", "yes_no", "count"))
    question, afterwards = glance(planner, scope), glance(planner, scope)
    if not question or not afterwards:
        return None
    words = planner.vocabulary.rivals("word")
    setting = Step(planner.rng.choice(("rule_before", "rule_after")), values=(scope, words[0]), sort="word")
    lines = [planner.with_rivals([setting], words, "word"), [question]]
    if planner.coin(0.85):
        lines += [[Step("lift_rule")], [afterwards]]
    return [[line] for line in lines]


def aside(planner: Planner) -> list[Block]:
    sort = planner.rng.choice(("color", *PROPERTIES))
    values = planner.rng.sample(PAINTS, 2) if sort == "color" else [planner.vocabulary.fresh(sort)]
    return [[[Step("remark", values=tuple(values), sort=sort)]]]
