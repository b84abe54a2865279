"""The Celery application, on Redis or, inside one process, in memory."""

import os
import ssl

from celery import Celery

QUEUE = "capiscope"

# No Django fix-up: tasks close their own connections, and workers need not load the web application.
app = Celery("capiscope", include=["collector.tasks"], fixups=[])
app.conf.update(
    task_default_queue=QUEUE,
    task_ignore_result=True,
    # Beat sends a lost poll again, so nothing is retried or delivered twice.
    task_publish_retry=False,
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    worker_enable_remote_control=False,
    # With a limit, the threads pool is slow to fetch more tasks once it has reached it.
    worker_prefetch_multiplier=0,
)


def use_broker(url: str | None) -> None:
    """Call before anything is sent. None keeps the queue in this process."""
    # These would overrule the settings here, and belong to some other application.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    if url is None:
        app.conf.update(broker_url="memory://localhost/", broker_transport_options={"polling_interval": 0.2})
        return
    app.conf.update(
        broker_url=url,
        broker_transport_options={
            "socket_connect_timeout": 5,
            "socket_timeout": 10,
            "socket_keepalive": True,
        },
    )
    if url.startswith("rediss:") and "ssl_cert_reqs=" not in url:
        # Unless told to, kombu does not check the server's certificate.
        app.conf.update(broker_use_ssl={"ssl_cert_reqs": ssl.CERT_REQUIRED})
