"""How much of a log the store keeps. Apart from the settings, so that `parse` need not load them."""

from typing import Literal

Keep = Literal["full", "used", "none", "figures"]
