# Prometheus alert rules. Test them with: promtool test rules tests/deploy/alerts.test.yaml
# Every web replica gives the same series, so `max without` makes one alert of them.
# `cause` and `url` are looked up for the annotations: as labels, a new cause would start the alert afresh.
groups:
  - name: capiscope
    rules:
      - alert: CapiscopeUpgradeStalled
        # Nothing is seen to move on a stale source, and that has its own alert.
        expr: >-
          max without (instance, pod, state) (capiscope_upgrade_state{state="Stalled"})
          unless on (job, source) capiscope_source_stale == 1
          unless on (job, source, namespace, cluster) capiscope_cluster_acknowledged
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The upgrade of {{ $labels.namespace }}/{{ $labels.cluster }} on {{ $labels.source }} has stalled."
          description: The cluster's page names what it waits for.
          cause: >-
            {{ with printf "capiscope_stall_info{change='upgrade',source=%q,namespace=%q,cluster=%q}" $labels.source $labels.namespace $labels.cluster | query -}}
            {{ . | first | label "reason" }}: {{ . | first | label "object" }}{{ end }}
          url: >-
            {{ with printf "capiscope_page_info{kind='Cluster',source=%q,namespace=%q,name=%q}" $labels.source $labels.namespace $labels.cluster | query -}}
            {{ . | first | label "url" }}{{ end }}
      - alert: CapiscopeRolloutStalled
        expr: >-
          max without (instance, pod, state) (capiscope_rollout_state{state="Stalled"})
          unless on (job, source) capiscope_source_stale == 1
          unless on (job, source, namespace, cluster) capiscope_cluster_acknowledged
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The rollout of {{ $labels.namespace }}/{{ $labels.cluster }} on {{ $labels.source }} has stalled."
          description: The cluster's page names what it waits for.
          cause: >-
            {{ with printf "capiscope_stall_info{change='rollout',source=%q,namespace=%q,cluster=%q}" $labels.source $labels.namespace $labels.cluster | query -}}
            {{ . | first | label "reason" }}: {{ . | first | label "object" }}{{ end }}
          url: >-
            {{ with printf "capiscope_page_info{kind='Cluster',source=%q,namespace=%q,name=%q}" $labels.source $labels.namespace $labels.cluster | query -}}
            {{ . | first | label "url" }}{{ end }}
      - alert: CapiscopeSourceStale
        expr: max without (instance, pod) (capiscope_source_stale) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "What capiscope shows of {{ $labels.source }} is out of date."
          description: The sources page has the last error, and `capiscope doctor` checks the rights.
          url: >-
            {{ with printf "capiscope_page_info{kind='Source',source=%q}" $labels.source | query -}}
            {{ . | first | label "url" }}{{ end }}
      - alert: CapiscopeClassBroken
        # A missing class has no series of its own, so it fires for each cluster that needs it.
        expr: >-
          max without (instance, pod, severity) (
            capiscope_finding{kind="ClusterClass", severity="Error"} or capiscope_finding{code="ClassMissing"}
            unless on (job, source, namespace, name)
              label_replace(capiscope_cluster_acknowledged, "name", "$1", "cluster", "(.*)")
          )
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} on {{ $labels.source }}: {{ $labels.code }}."
          description: Cluster API cannot scale or upgrade the clusters of this class.
          cause: "{{ $labels.code }}"
          url: >-
            {{ with printf "capiscope_page_info{kind=%q,source=%q,namespace=%q,name=%q}" $labels.kind $labels.source $labels.namespace $labels.name | query -}}
            {{ . | first | label "url" }}{{ end }}
      - alert: CapiscopeEndOfLife
        # One for each namespace: many clusters pass the date on the same day.
        expr: >-
          count without (name) (
            max without (instance, pod, kind, code, severity) (capiscope_finding{code="EndOfLife"})
            unless on (job, source, namespace, name)
              label_replace(capiscope_cluster_acknowledged, "name", "$1", "cluster", "(.*)")
          )
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Clusters in {{ $labels.namespace }} on {{ $labels.source }} that run an unsupported Kubernetes: {{ $value }}."
          description: The findings page lists them. If a vendor supports them, set endOfLife for the source.
          # The findings page, beside the source's own page.
          url: >-
            {{ with printf "capiscope_page_info{kind='Source',source=%q}" $labels.source | query -}}
            {{ . | first | label "url" | reReplaceAll "/sources$" "/findings" -}}
            ?finding=EndOfLife&source={{ $labels.source | urlquery }}&namespace={{ $labels.namespace | urlquery }}{{ end }}
      - alert: CapiscopeNotificationsLate
        expr: max without (instance, pod) (capiscope_notification_backlog_age_seconds) > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Notifications to {{ $labels.route }} are not being delivered."
          description: The sources page has the last error. The events are kept, and are sent when the route works again.
      - alert: CapiscopeAbsent
        expr: absent(capiscope_sources)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: capiscope's metrics are missing, so its other alerts cannot fire.
          description: Check its pods, its database, and whether Prometheus's token has expired.
