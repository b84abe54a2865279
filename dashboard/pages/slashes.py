"""No route ends in a slash, but people and some tools add one."""

from django.http import HttpRequest, HttpResponseBase, HttpResponsePermanentRedirect
from django.urls import is_valid_path
from django.utils.encoding import escape_uri_path

from dashboard.access.middleware import Handler


def without_trailing_slash(get_response: Handler) -> Handler:
    """Redirects only to a path that has a route, so `//example.com/` cannot lead to another host."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        bare = request.path_info.rstrip("/")
        if bare == request.path_info or not is_valid_path(bare):
            return get_response(request)
        query = f"?{request.GET.urlencode()}" if request.GET else ""
        return HttpResponsePermanentRedirect(escape_uri_path(request.path.rstrip("/")) + query)

    return middleware
