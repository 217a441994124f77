import torch
from torch.nn import functional as F

from camvr import MaqiuConfig, MaqiuModel
from camvr.retrieval.maqiu.fusion import UNRELATED
from camvr.retrieval.maqiu.gallery import Gallery
from tests.helpers import scramble

ROUNDS = ["a red bus", "is it raining? no", "any people? two men", "where? a station", "day? yes", "color? red"]


def make_head(encoder="tiny:blip", seed=0, **config):
    """With every weight moved, so that the parts which start at zero take effect."""
    torch.manual_seed(seed)
    config = MaqiuConfig(**{"memory_tokens": 5, "visual_history": 4} | config)
    return scramble(MaqiuModel.from_encoder(encoder, config, dtype="float32"))


def random_gallery(model, size=30):
    vectors = torch.randn(size, model.encoder.dim, generator=torch.Generator().manual_seed(0))
    return Gallery(F.normalize(vectors, dim=1))


def wanted_less_denied(encoder, wanted, denied):
    """The query with no head, written out for one denial."""
    *texts, thing = torch.from_numpy(encoder.embed_texts([*wanted, denied]))
    common = torch.from_numpy(encoder.embed_texts(UNRELATED)).mean(dim=0)
    away = thing - common
    nearest = max((F.normalize(text - common, dim=0) for text in texts), key=lambda unit: unit @ away)
    if nearest @ away > 0.45 * away.norm():
        away = away - (nearest @ away) * nearest
    return F.normalize(sum(texts) - len(texts) ** 0.5 * away, dim=0).numpy()
