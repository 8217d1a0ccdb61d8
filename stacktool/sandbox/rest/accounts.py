"""Routes for users, teams and Apps."""

from stacktool.sandbox.http.exchange import Reply
from stacktool.sandbox.model.apps import App, authenticate_app
from stacktool.sandbox.model.clock import timestamp
from stacktool.sandbox.model.records import Team
from stacktool.sandbox.model.refusals import NotFound, Refusal
from stacktool.sandbox.rest import shapes
from stacktool.sandbox.rest.routing import Json, Request, found, route


@route("GET /user")
def viewer(request: Request) -> Json:
    if request.me.endswith("[bot]"):
        raise Refusal(403, "Resource not accessible by integration")
    return _profile(request, request.me)


@route("GET /users/{username}")
def user(request: Request) -> Json:
    return _profile(request, request.parts["username"])


@route("GET /search/users")
def search_users(request: Request) -> Reply:
    """Find the users whose e-mail address contains every word of the query."""
    words = [word for word in request.query("q").lower().split() if ":" not in word]
    matches = [
        account.login
        for account in request.site.users.values()
        if words and all(word in account.email.lower() for word in words)
    ]
    matches.sort(key=len)
    reply = request.page(matches, lambda n: {**shapes.user(request.site, n), "score": 1}, "items")
    reply.body["incomplete_results"] = False
    return reply


@route("GET /meta")
def meta(request: Request) -> Json:
    return {"verifiable_password_authentication": False}


@route("GET /rate_limit")
def rate_limit(request: Request) -> Json:
    site, resources = request.site, {}
    for name in ("core", "graphql", "search"):
        budget = site.limits.budget(request.me, name, site.clock.now())
        resources[name] = {**vars(budget), "remaining": budget.remaining}
    return {"resources": resources, "rate": resources["core"]}


@route("GET /orgs/{org}/teams/{team_slug}/members")
def team_members(request: Request) -> Reply:
    return request.page(_team(request).members, lambda login: shapes.user(request.site, login))


@route("GET /orgs/{org}/teams/{team_slug}/memberships/{username}")
def team_membership(request: Request) -> Json:
    if request.parts["username"].lower() not in map(str.lower, _team(request).members):
        raise NotFound
    return {"state": "active", "role": "member", "url": request.site.url + request.incoming.path}


@route("GET /app")
def app(request: Request) -> Json:
    return shapes.app(request.site, _app(request).login)


@route("GET /app/installations")
def installations(request: Request) -> Reply:
    caller = _app(request)
    return request.page(list(caller.installations), lambda owner: _installation(caller, owner))


@route("GET R/installation", role="app")
def installation(request: Request) -> Json:
    caller, name = _app(request), f"{request.parts['owner']}/{request.parts['repo']}"
    repo = request.site.find_repository(name, request.site.add_user(caller.login))
    found(caller.installation_on(repo))
    return _installation(caller, repo.owner)


@route("POST /app/installations/{installation_id}/access_tokens", status=201)
def access_token(request: Request) -> Json:
    caller, number = _app(request), int(request.parts["installation_id"])
    if number not in caller.installations.values():
        raise NotFound
    expiry = timestamp(request.site.clock.now() + caller.token_lifetime)
    return {"token": caller.issue_token(), "expires_at": expiry, "permissions": _granted(caller)}


@route("GET /installation/repositories")
def installed_repositories(request: Request) -> Reply:
    if not request.me.endswith("[bot]"):
        raise Refusal(403, "You must authenticate with an installation access token.")
    hosted = dict.fromkeys(request.site.repositories.values())
    installed = [repo for repo in hosted if request.me in repo.roles]
    return request.page(installed, shapes.repository, "repositories")


def _profile(request: Request, login: str) -> Json:
    account = found(request.site.users.get(login.lower()))
    return {
        **shapes.identified(account),
        **shapes.user(request.site, account.login),
        **dict.fromkeys(["bio", "blog", "company", "hireable", "location"]),
        **dict.fromkeys(["followers", "following", "public_gists", "public_repos"], 0),
        "name": account.login.capitalize(),
        "email": account.email,
        "user_view_type": "public",
    }


def _team(request: Request) -> Team:
    name = f"{request.parts['org']}/{request.parts['team_slug']}"
    return found(request.site.teams.get(name.lower()) if request.me else None)


def _app(request: Request) -> App:
    return authenticate_app(request.site, request.incoming.token)


def _granted(caller: App) -> Json:
    return {**caller.access.permissions, "metadata": "read"}


def _installation(caller: App, owner: str) -> Json:
    number = caller.installations[owner]
    url, account = (
        f"{caller.site.api_url}/app/installations/{number}",
        shapes.user(caller.site, owner),
    )
    return {
        **shapes.identified(caller),
        **shapes.links(url, "access_tokens html repositories"),
        **dict.fromkeys(["single_file_name", "suspended_at", "suspended_by"]),
        "id": number,
        "account": account,
        "app_id": caller.id,
        "app_slug": caller.slug,
        "target_id": account["id"],
        "target_type": account["type"],
        "repository_selection": "selected",
        "permissions": _granted(caller),
        "events": [],
    }
