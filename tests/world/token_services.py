"""An OAuth 2.0 server and GitHub's API for apps, each of which checks what it is sent."""
import base64
import json
import time
from email.utils import formatdate
from typing import Any, Callable, Optional
from urllib.parse import parse_qsl, unquote_plus

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from .http_origin import Exchange, Headers
from .world import World

# With the characters that each encoding on the way has to get right.
CLIENT_ID, CLIENT_SECRET = "my:client", "minting+secret/7d1c 94=&e0"


def answer(exchange: Exchange, body: object, status: int = 200, headers: Headers = ()) -> None:
    exchange.respond(json.dumps(body).encode(), status, headers)


def unbase64url(text: str) -> bytes:
    assert not set(text) & set("+/=")
    return base64.urlsafe_b64decode(text + "==")


class TokenService:
    """`interfere` sees each request first, and returns true if it has dealt with it."""

    def __init__(self, world: World, name: str, **options: Any) -> None:
        self.issued: list[str] = []
        self.revoked: list[str] = []
        self.interfere: Callable[[Exchange], object] = lambda exchange: False
        self.origin = world.web(name, handler=self._handle, **options)

    def _handle(self, exchange: Exchange) -> None:
        exchange.read_body()
        if not self.interfere(exchange):
            self._serve(exchange)

    def _serve(self, exchange: Exchange) -> None:
        raise NotImplementedError

    def _issue(self, prefix: str) -> str:
        self.issued.append(f"{prefix}{len(self.issued):04}c0ffee5d81b7a9e3f2d6")
        return self.issued[-1]


class OAuthServer(TokenService):
    def __init__(self, world: World, **options: Any) -> None:
        self.expires_in: object = 3600
        self.refresh_token: Optional[str] = None
        self.forms: list[dict[str, str]] = []
        super().__init__(world, "login.test", **options)

    @staticmethod
    def source(**settings: object) -> dict[str, object]:
        usual: dict[str, object] = {
            "token_url": "https://login.test/token", "revocation_url": "https://login.test/revoke",
            "client_id": CLIENT_ID, "client_secret": {"env": "CLIENT_SECRET"}}
        return {"oauth2": {key: value for key, value in {**usual, **settings}.items() if value}}

    def _serve(self, exchange: Exchange) -> None:
        request = exchange.request
        assert request.method == "POST"
        assert request.header("Content-Type") == "application/x-www-form-urlencoded"
        form = dict(parse_qsl(request.body.decode(), strict_parsing=True))
        self.forms.append(form)
        client = [form.get("client_id"), form.get("client_secret")]
        if basic := request.header("Authorization"):
            assert client == [None, None]
            pair = base64.b64decode(basic.removeprefix("Basic "), validate=True).decode()
            client = [unquote_plus(part) for part in pair.split(":")]
        if client != [CLIENT_ID, None if self.refresh_token else CLIENT_SECRET]:
            answer(exchange, {"error": "invalid_client"}, 401)
        elif request.target == "/revoke":
            self.revoked.append(form["token"])
            exchange.respond()
        elif form.get("refresh_token") != self.refresh_token:
            answer(exchange, {"error": "invalid_grant"}, 400)
        else:
            assert form["grant_type"] == (
                "refresh_token" if self.refresh_token else "client_credentials")
            self.refresh_token = self.refresh_token and self.refresh_token + "x"
            answer(exchange, {"access_token": self._issue("access-"), "token_type": "Bearer",
                              "expires_in": self.expires_in, "refresh_token": self.refresh_token})


class GitHubApi(TokenService):
    def __init__(self, world: World) -> None:
        self._key = rsa.generate_private_key(65537, 2048)
        self.pem = self._key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption()).decode()
        self.key_file = world.user.write("~/app.pem", self.pem, 0o600)
        self.narrowings: list[object] = []
        self.clock_error = 0
        super().__init__(world, "github.test")

    def source(self, **settings: object) -> dict[str, object]:
        return {"github_app": {"api_url": "https://github.test/api/v3/", "app_id": "Iv1.8a61",
                               "installation_id": 42, "private_key": {"file": str(self.key_file)},
                               **settings}}

    def _verify(self, jwt: str) -> None:
        signed, _, signature = jwt.rpartition(".")
        self._key.public_key().verify(unbase64url(signature), signed.encode(), padding.PKCS1v15(),
                                      hashes.SHA256())
        header, claims = (json.loads(unbase64url(part)) for part in signed.split("."))
        assert (header["alg"], claims["iss"]) == ("RS256", "Iv1.8a61")
        assert claims["iat"] < time.time() < claims["exp"] <= claims["iat"] + 600

    def _serve(self, exchange: Exchange) -> None:
        request = exchange.request
        assert request.header("User-Agent")
        assert request.header("Accept") == "application/vnd.github+json"
        bearer = str(request.header("Authorization")).removeprefix("Bearer ")
        route = (request.method, request.target)
        if route == ("DELETE", "/api/v3/installation/token"):
            self.revoked.append(bearer)
            exchange.respond(status=204)
        elif route == ("POST", "/api/v3/app/installations/42/access_tokens"):
            self._verify(bearer)
            self.narrowings.append(json.loads(request.body))
            now = time.time() + self.clock_error
            expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now + 3600))
            answer(exchange, {"token": self._issue("ghs_"), "expires_at": expiry}, 201,
                   [("Date", formatdate(now, usegmt=True))])
        else:
            answer(exchange, {"message": "Not Found"}, 404)
