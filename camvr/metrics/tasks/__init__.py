"""Benchmarks' own scores and submission files.

Each module in `TASKS` has `score_file(submission, annotations, dense)`, and for `camvr eval`: `require(dialogues)`,
`submission(dialogues, predictions)` and `score_submission(submission, dialogues)`.
The benchmarks of composed search are reached through `composed`.
"""

from camvr.metrics.tasks import aokvqa, visdial

TASKS = {"aokvqa": aokvqa, "visdial": visdial}
