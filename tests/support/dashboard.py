"""The real routes over HTTP on loopback, for the commands that ask a dashboard."""

import threading
from wsgiref.simple_server import WSGIRequestHandler, make_server

from django.core.wsgi import get_wsgi_application
from django.db import connection


class Quiet(WSGIRequestHandler):
    def log_message(self, *_):
        pass


class Dashboard:
    """Each request first takes one step off `script`: a canned reply, or something to do before answering."""

    def __init__(self):
        self.script, self.requests, self.real = [], [], get_wsgi_application()

    def __call__(self, environ, start_response):
        self.requests.append(environ)
        step = self.script.pop(0) if self.script else None
        if isinstance(step, tuple):
            start_response(step[0], [("Location", "/elsewhere")])
            return [step[1]]
        try:
            step and step()
            return self.real(environ, start_response)
        finally:
            connection.close()


def serve_dashboard():
    application = Dashboard()
    with make_server("127.0.0.1", 0, application, handler_class=Quiet) as application.server:
        threading.Thread(target=application.server.serve_forever, args=[0.01], daemon=True).start()
        yield application
        application.server.shutdown()
