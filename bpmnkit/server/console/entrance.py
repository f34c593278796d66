"""Signing in and out, and the few things that need no credential."""

from fastapi import Response
from fastapi.responses import RedirectResponse

from bpmnkit import NotFound
from bpmnkit.server import auth
from bpmnkit.server.console import assets, pages
from bpmnkit.server.console.pages import ROOT, Posted, TheVisit
from bpmnkit.services.credentials import CODE

public = pages.router(prefix="")
public.add_api_route(ROOT + "/static/{name}", assets.serve)


@public.get(f"{ROOT}/sign-in")
async def sign_in_page(visit: TheVisit, next: str = "") -> Response:
    return visit.show("sign_in.html", error=None, next=next)


@public.post(f"{ROOT}/sign-in")
async def sign_in(visit: TheVisit, posted: Posted, next: str = "") -> Response:
    response = RedirectResponse(next if next.startswith(f"{visit.root}/") else visit.url(), 303)
    await auth.sign_in(visit.request, response, str(posted.get("credential", "")))
    return response


@public.get("/enter")
async def enter(visit: TheVisit, code: str = "") -> Response:
    response = visit.go()
    await auth.sign_in(visit.request, response, code if code.startswith(CODE) else "")  # a key stays out of URLs
    return response


router = pages.router(auth.caller, prefix="")


@router.post(f"{ROOT}/sign-out")
async def sign_out(visit: TheVisit) -> Response:
    response = visit.go("sign-in")
    await auth.sign_out(visit.request, response)
    return response


@router.get("/")
@router.get(ROOT)
@router.get(f"{ROOT}/")
async def home(visit: TheVisit) -> Response:
    return visit.go("tasks" if visit.actor else "processes")


@router.get(ROOT + "/{path:path}")
async def unknown(path: str) -> Response:
    raise NotFound("there is no such page")
