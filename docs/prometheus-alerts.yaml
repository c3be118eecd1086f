# Alert rules for Headroom's metrics. List this file under `rule_files` in prometheus.yml.
groups:
  - name: headroom
    rules:
      - alert: HeadroomMessagesParked
        expr: headroom_consumer_parked > 0
        labels: { severity: warning }
        annotations:
          summary: 'Consumer {{ $labels.name }} has {{ $value }} parked messages. The sidebar gives their reasons.'

      - alert: HeadroomBrokerUnreachable
        expr: headroom_publisher_connected == 0 and headroom_publisher_waiting > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'Publisher {{ $labels.name }} cannot send, and keeps its messages in the outbox.'

      - alert: HeadroomServiceDown
        expr: headroom_consumer_service_down == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'The service that consumer {{ $labels.name }} calls is down, and gets only probes.'

      - alert: HeadroomFleetShort
        expr: headroom_fleet_instances{state="ready"} < ignoring(state) headroom_fleet_wanted_instances
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: 'Fleet {{ $labels.name }} has had fewer ready instances than it wants for 15 minutes.'

      - alert: HeadroomFleetHolds
        expr: headroom_fleet_warning == 1 or headroom_planner_limited == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.name }} cannot do as it is asked. Its status says why.'

      - alert: HeadroomProxyNotListening
        expr: headroom_proxy_listening == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: 'Proxy {{ $labels.name }} is not listening on its port.'

      - alert: HeadroomRequestsFailing
        expr: rate(headroom_proxy_served_total[5m]) < 0.95 * rate(headroom_proxy_requests_total[5m])
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'Over 5 % of the requests to proxy {{ $labels.name }} fail.'
