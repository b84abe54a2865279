rule_files: [../../deploy/alerts.yaml]
tests:
  - name: an acknowledged cluster fires nothing
    interval: 1m
    input_series:
      - {series: 'capiscope_cluster_acknowledged{source="eu", namespace="team", cluster="shop"}', values: 1x70}
      - {series: 'capiscope_upgrade_state{source="eu", namespace="team", cluster="shop", state="Stalled"}', values: 1x70}
      - {series: 'capiscope_rollout_state{source="eu", namespace="team", cluster="shop", state="Stalled"}', values: 1x70}
      - {series: 'capiscope_finding{source="eu", namespace="team", kind="Cluster", name="shop", code="EndOfLife", severity="Warning"}', values: 1x70}
      - {series: 'capiscope_finding{source="eu", namespace="team", kind="Cluster", name="shop", code="ClassMissing", severity="Error"}', values: 1x70}
    alert_rule_test:
      - {eval_time: 65m, alertname: CapiscopeUpgradeStalled}
      - {eval_time: 65m, alertname: CapiscopeRolloutStalled}
      - {eval_time: 65m, alertname: CapiscopeEndOfLife}
      - {eval_time: 65m, alertname: CapiscopeClassBroken}

  - name: a stalled upgrade fires once however many replicas report it, and not on a stale source
    interval: 1m
    input_series:
      - {series: 'capiscope_upgrade_state{pod="a", source="eu", namespace="team", cluster="shop", state="Stalled"}', values: 1x20}
      - {series: 'capiscope_upgrade_state{pod="b", source="eu", namespace="team", cluster="shop", state="Stalled"}', values: 1x20}
      - {series: 'capiscope_stall_info{pod="a", source="us", namespace="team", cluster="shop", change="upgrade", reason="Paused", object="Cluster/shop"}', values: 1x20}
      - {series: 'capiscope_stall_info{pod="a", source="eu", namespace="team", cluster="shop", change="upgrade", reason="DrainBlocked", object="Machine/m-1"}', values: 1x20}
      - {series: 'capiscope_page_info{pod="a", source="eu", namespace="team", kind="Cluster", name="shop", url="https://c.example/clusters/eu/team/shop"}', values: 1x20}
      - {series: 'capiscope_stall_info{pod="b", source="eu", namespace="team", cluster="shop", change="upgrade", reason="DrainBlocked", object="Machine/m-1"}', values: 1x20}
      - {series: 'capiscope_page_info{pod="b", source="eu", namespace="team", kind="Cluster", name="shop", url="https://c.example/clusters/eu/team/shop"}', values: 1x20}
      - {series: 'capiscope_upgrade_state{pod="a", source="eu", namespace="team", cluster="held", state="Held"}', values: 1x20}
      - {series: 'capiscope_upgrade_state{pod="a", source="us", namespace="team", cluster="shop", state="Stalled"}', values: 1x20}
      - {series: 'capiscope_source_stale{pod="a", source="eu"}', values: 0x20}
      - {series: 'capiscope_source_stale{pod="a", source="us"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: CapiscopeUpgradeStalled}
      - eval_time: 5m
        alertname: CapiscopeUpgradeStalled
        exp_alerts:
          - exp_labels: {severity: warning, source: eu, namespace: team, cluster: shop}
            exp_annotations:
              summary: The upgrade of team/shop on eu has stalled.
              cause: "DrainBlocked: Machine/m-1"
              url: https://c.example/clusters/eu/team/shop
              description: The cluster's page names what it waits for.

  - name: a stalled rollout fires once however many replicas report it, and not on a stale source
    interval: 1m
    input_series:
      - {series: 'capiscope_rollout_state{pod="a", source="eu", namespace="team", cluster="shop", state="Stalled"}', values: 1x20}
      - {series: 'capiscope_rollout_state{pod="b", source="eu", namespace="team", cluster="shop", state="Stalled"}', values: 1x20}
      - {series: 'capiscope_stall_info{pod="a", source="us", namespace="team", cluster="shop", change="rollout", reason="Paused", object="Cluster/shop"}', values: 1x20}
      - {series: 'capiscope_stall_info{pod="a", source="eu", namespace="team", cluster="shop", change="rollout", reason="DrainBlocked", object="Machine/m-1"}', values: 1x20}
      - {series: 'capiscope_page_info{pod="a", source="eu", namespace="team", kind="Cluster", name="shop", url="https://c.example/clusters/eu/team/shop"}', values: 1x20}
      - {series: 'capiscope_stall_info{pod="b", source="eu", namespace="team", cluster="shop", change="rollout", reason="DrainBlocked", object="Machine/m-1"}', values: 1x20}
      - {series: 'capiscope_page_info{pod="b", source="eu", namespace="team", kind="Cluster", name="shop", url="https://c.example/clusters/eu/team/shop"}', values: 1x20}
      - {series: 'capiscope_rollout_state{pod="a", source="eu", namespace="team", cluster="held", state="Held"}', values: 1x20}
      - {series: 'capiscope_rollout_state{pod="a", source="us", namespace="team", cluster="shop", state="Stalled"}', values: 1x20}
      - {series: 'capiscope_source_stale{pod="a", source="eu"}', values: 0x20}
      - {series: 'capiscope_source_stale{pod="a", source="us"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: CapiscopeRolloutStalled}
      - eval_time: 5m
        alertname: CapiscopeRolloutStalled
        exp_alerts:
          - exp_labels: {severity: warning, source: eu, namespace: team, cluster: shop}
            exp_annotations:
              summary: The rollout of team/shop on eu has stalled.
              cause: "DrainBlocked: Machine/m-1"
              url: https://c.example/clusters/eu/team/shop
              description: The cluster's page names what it waits for.

  - name: a source fires when it stays stale, and not for a short gap
    interval: 1m
    input_series:
      - {series: 'capiscope_source_stale{source="eu"}', values: 1x5 0x15}
      - {series: 'capiscope_source_stale{source="us"}', values: 1x20}
      - {series: 'capiscope_page_info{pod="a", source="us", namespace="", kind="Source", name="us", url="https://c.example/sources"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: CapiscopeSourceStale}
      - eval_time: 10m
        alertname: CapiscopeSourceStale
        exp_alerts:
          - exp_labels: {severity: warning, source: us}
            exp_annotations:
              summary: What capiscope shows of us is out of date.
              url: https://c.example/sources
              description: The sources page has the last error, and `capiscope doctor` checks the rights.

  - name: a broken class fires for the class and not for its clusters, and an outdated one does not fire
    interval: 1m
    input_series:
      - {series: 'capiscope_finding{source="eu", namespace="base", kind="ClusterClass", name="gpu", code="ClassVariablesNotReady", severity="Error"}', values: 1x20}
      - {series: 'capiscope_finding{source="eu", namespace="team", kind="Cluster", name="ml", code="ClassVariablesNotReady", severity="Error"}', values: 1x20}
      - {series: 'capiscope_finding{source="eu", namespace="team", kind="Cluster", name="lost", code="ClassMissing", severity="Error"}', values: 1x20}
      - {series: 'capiscope_page_info{pod="a", source="eu", namespace="base", kind="ClusterClass", name="gpu", url="https://c.example/classes/eu/base/gpu"}', values: 1x20}
      - {series: 'capiscope_finding{source="eu", namespace="base", kind="ClusterClass", name="old", code="OutdatedRefs", severity="Warning"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: CapiscopeClassBroken}
      - eval_time: 15m
        alertname: CapiscopeClassBroken
        exp_alerts:
          - exp_labels: {severity: critical, source: eu, namespace: base, kind: ClusterClass, name: gpu, code: ClassVariablesNotReady}
            exp_annotations:
              summary: "ClusterClass base/gpu on eu: ClassVariablesNotReady."
              cause: ClassVariablesNotReady
              url: https://c.example/classes/eu/base/gpu
              description: Cluster API cannot scale or upgrade the clusters of this class.
          - exp_labels: {severity: critical, source: eu, namespace: team, kind: Cluster, name: lost, code: ClassMissing}
            exp_annotations:
              summary: "Cluster team/lost on eu: ClassMissing."
              cause: ClassMissing
              url: ""
              description: Cluster API cannot scale or upgrade the clusters of this class.

  - name: end of life fires once for a namespace and counts each cluster once
    interval: 1m
    input_series:
      - {series: 'capiscope_finding{pod="a", source="eu", namespace="team", kind="Cluster", name="one", code="EndOfLife", severity="Warning"}', values: 1x70}
      - {series: 'capiscope_finding{pod="b", source="eu", namespace="team", kind="Cluster", name="one", code="EndOfLife", severity="Warning"}', values: 1x70}
      - {series: 'capiscope_finding{pod="a", source="eu", namespace="team", kind="Cluster", name="two", code="EndOfLife", severity="Warning"}', values: 1x70}
      - {series: 'capiscope_finding{pod="a", source="eu", namespace="team", kind="Cluster", name="soon", code="EndOfLifeSoon", severity="Warning"}', values: 1x70}
      - {series: 'capiscope_page_info{pod="a", source="eu", namespace="", kind="Source", name="eu", url="https://c.example/sources"}', values: 1x70}
    alert_rule_test:
      - {eval_time: 59m, alertname: CapiscopeEndOfLife}
      - eval_time: 60m
        alertname: CapiscopeEndOfLife
        exp_alerts:
          - exp_labels: {severity: warning, source: eu, namespace: team}
            exp_annotations:
              summary: "Clusters in team on eu that run an unsupported Kubernetes: 2."
              description: The findings page lists them. If a vendor supports them, set endOfLife for the source.
              url: https://c.example/findings?finding=EndOfLife&source=eu&namespace=team

  - name: a route fires when its oldest event keeps waiting, and not while it keeps up
    interval: 1m
    input_series:
      - {series: 'capiscope_notification_backlog_age_seconds{pod="a", route="down"}', values: 0+60x20}
      - {series: 'capiscope_notification_backlog_age_seconds{pod="b", route="down"}', values: 0+60x20}
      - {series: 'capiscope_notification_backlog_age_seconds{pod="a", route="busy"}', values: 4x20}
    alert_rule_test:
      - {eval_time: 7m, alertname: CapiscopeNotificationsLate}
      - eval_time: 8m
        alertname: CapiscopeNotificationsLate
        exp_alerts:
          - exp_labels: {severity: warning, route: down}
            exp_annotations:
              summary: Notifications to down are not being delivered.
              description: The sources page has the last error. The events are kept, and are sent when the route works again.

  - name: silence fires, and an empty fleet does not
    interval: 1m
    input_series:
      - {series: capiscope_sources, values: 0x20 stale}
    alert_rule_test:
      - {eval_time: 20m, alertname: CapiscopeAbsent}
      - eval_time: 31m
        alertname: CapiscopeAbsent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: capiscope's metrics are missing, so its other alerts cannot fire.
              description: Check its pods, its database, and whether Prometheus's token has expired.
