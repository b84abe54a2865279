from django.urls import path

from dashboard.pages.views import (
    api_docs,
    changes,
    classes,
    cluster,
    findings,
    fleet,
    glossary,
    machines,
    plans,
    sources,
    upgrades,
    wave,
)
from dashboard.queries.addresses import ADDRESS_PATTERN

urlpatterns = [
    path("", fleet.fleet, name="fleet"),
    path(f"clusters/{ADDRESS_PATTERN}", cluster.cluster, name="cluster"),
    path("changes", changes.changes, name="changes"),
    path("machines", machines.machines, name="machines"),
    path("wave", wave.wave, name="wave"),
    path("plans", plans.plans, name="plans"),
    path("plans/<name:plan>", plans.plan, name="plan"),
    path("plans/<name:plan>/clusters", plans.clusters, name="plan-clusters"),
    path("upgrades", upgrades.upgrades, name="upgrades"),
    path("rollouts", upgrades.rollouts, name="rollouts"),
    path("findings", findings.findings, name="findings"),
    path("classes", classes.classes, name="classes"),
    path(f"classes/{ADDRESS_PATTERN}", classes.cluster_class, name="class"),
    path("sources", sources.sources, name="sources"),
    path("api-docs", api_docs.api_docs, name="api-docs"),
    path("glossary", glossary.glossary, name="glossary"),
]
