"""`eegclf cache`."""

from typing import Annotated

from typer import Argument, Option

from eegclf._core.messages import show_bytes
from eegclf.cli._console import say


def cache(
    action: Annotated[str, Argument(metavar="[show|clear]", show_default=False)] = "show",
    clear: Annotated[bool, Option("--clear", help="The same as `clear`.")] = False,
) -> None:
    """Show the feature cache, or clear it.

    EEGCLF_CACHE moves it, and EEGCLF_CACHE_GB sets its cap.
    """
    from eegclf._core.checks import check_choice
    from eegclf.features._cache import FeatureCache

    check_choice("action", action, ("show", "clear"))
    features = FeatureCache.from_environment()
    entries, size = features.usage()
    if clear or action == "clear":
        features.clear()
        say(f"Cleared {entries:,} entries, {show_bytes(size)}, from {features.folder}")
    else:
        cap = show_bytes(features.max_bytes)
        say(f"{features.folder}\n{entries:,} entries, {show_bytes(size)} of at most {cap}")
