"""The real embedding model, which scripts/tools/minilm.sh fetches."""

from support import TOOLS, need

HUB = TOOLS / "huggingface" / "hub"


def variables():
    """Add these to a scratch user's environment, and it finds the model without a download."""
    folder = need(next(HUB.glob("models--Xenova--all-MiniLM-L6-v2/snapshots/*"), None), "MiniLM")
    return {"MERIDIAN_EMBEDDING_MODEL": str(folder)}
