from .run import evaluate_composed as evaluate_composed
from .settings import ComposedSettings as ComposedSettings
