"""A program: reads a JSON list of paths, and prints what the configured database answers to each."""

import json
import os
import sys

import django
from django.test import Client


def body(reply):
    return reply.json() if "json" in reply["Content-Type"] else reply.getvalue().decode()


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.settings"
    django.setup()
    client = Client(SERVER_NAME="localhost")
    json.dump({path: body(client.get(path)) for path in json.load(sys.stdin)}, sys.stdout)
