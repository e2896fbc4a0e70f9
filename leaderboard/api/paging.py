from rest_framework.request import Request
from rest_framework.utils.urls import replace_query_param

from leaderboard.api import shapes
from leaderboard.pages import site_address


def read_paging(request: Request) -> tuple[int, int]:
    paging = shapes.Paging(data=request.query_params)
    paging.is_valid(raise_exception=True)
    return paging.validated_data["page"], paging.validated_data["page_size"]


def page_links(request: Request, number: int, size: int, count: int) -> dict[str, int | str | None]:
    def link(other: int) -> str:
        return replace_query_param(site_address(request) + request.get_full_path(), "page", other)

    return {
        "count": count,
        "next": link(number + 1) if number * size < count else None,
        "previous": link(number - 1) if number > 1 else None,
    }
