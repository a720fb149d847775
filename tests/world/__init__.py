"""A small closed internet for running exeat in: see docs/development.md."""
from .audit import AuditLog
from .enclosure import enclose
from .exeat import Exeat, Sandbox
from .guest import Guest
from .http_client import HttpClient, Response
from .http_origin import Exchange, WebOrigin
from .origins import Peer
from .process import Process
from .user import User
from .waiting import DEADLINE, eventually
from .world import World

__all__ = [
    "AuditLog", "DEADLINE", "Exchange", "Exeat", "Guest", "HttpClient", "Peer", "Process",
    "Response", "Sandbox", "User", "WebOrigin", "World", "enclose", "eventually",
]
