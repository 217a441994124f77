from .batching import predict as predict
from .batching import predict_turns as predict_turns
from .run import evaluate as evaluate
from .settings import Context as Context
from .settings import EvalSettings as EvalSettings
