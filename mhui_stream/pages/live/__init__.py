"""The page that a worker serves."""

from mhui_stream.pages.live.routes import LivePage

__all__ = ["LivePage"]
