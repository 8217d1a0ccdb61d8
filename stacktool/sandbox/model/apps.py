"""GitHub Apps: a key that signs a JWT, which buys a token for one installation."""

from dataclasses import dataclass, field

from stacktool.sandbox.model.records import Record
from stacktool.sandbox.model.refusals import Refusal
from stacktool.sandbox.model.site import Site
from stacktool.sandbox.model.state import RepositoryState
from stacktool.sandbox.model.tokens import Access, granular


@dataclass(kw_only=True, eq=False)
class App(Record):
    prefix = "A"
    site: Site = field(repr=False)
    slug: str
    private_key: str = field(repr=False)
    public_key: str = field(repr=False)
    webhook_url: str | None = None
    webhook_secret: str | None = field(default=None, repr=False)
    access: Access = field(default_factory=lambda: granular("app"))
    public: bool = False
    """Whether other Apps can see it."""
    token_lifetime: float = 3600
    token_lag: float = 0
    """For how many seconds a new token gets 401."""
    installations: dict[str, int] = field(default_factory=dict)
    """The id of the installation for each owner."""

    @property
    def login(self) -> str:
        return f"{self.slug}[bot]"

    @property
    def client_id(self) -> str:
        return f"Iv23li{self.id}"

    def install(self, repo: RepositoryState) -> int:
        """Gives the App write access, and returns the id of the installation."""
        with self.site.lock:
            repo.roles[self.login] = "write"
            return self.installations.setdefault(repo.owner, self.site.next_id())

    def installation_on(self, repo: RepositoryState) -> int | None:
        return self.installations.get(repo.owner) if self.login in repo.roles else None

    def issue_token(self) -> str:
        user = self.site.add_user(self.login)
        return self.site.issue_token(user, self.access, self.token_lifetime, self.token_lag)


def create_app(site: Site, slug: str) -> App:
    from cryptography.hazmat.primitives import serialization as pem
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    form = pem.PrivateFormat.TraditionalOpenSSL
    private = key.private_bytes(pem.Encoding.PEM, form, pem.NoEncryption())
    public = key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
    app = App(site=site, slug=slug, private_key=private.decode(), public_key=public.decode())
    site.apps.append(site.register(app))
    site.app_ids[site.add_user(app.login).login] = app.id
    return app


def authenticate_app(site: Site, token: str | None) -> App:
    import jwt

    try:
        issuer = str(jwt.decode(token or "", options={"verify_signature": False}).get("iss"))
        app = next(app for app in site.apps if issuer in (str(app.id), app.client_id))
        # The times are judged below, by the sandbox's clock.
        claims = jwt.decode(
            token or "",
            app.public_key,
            algorithms=["RS256"],
            options={"verify_exp": False, "verify_iat": False, "require": ["exp", "iat"]},
        )
    except (jwt.InvalidTokenError, StopIteration):
        raise Refusal(401, "A JSON web token could not be decoded") from None
    now = site.clock.now()
    if claims["iat"] > now:
        raise Refusal(401, "'Issued at' claim ('iat') must be a time in the past")
    if claims["exp"] <= now:
        raise Refusal(401, "'Expiration time' claim ('exp') must be a time in the future")
    if claims["exp"] > now + 600:
        raise Refusal(401, "'Expiration time' claim ('exp') is too far in the future")
    return app
