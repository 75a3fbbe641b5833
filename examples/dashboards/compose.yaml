# Prometheus and Grafana for an example that runs on this host with --metrics-port 9464.
# They share the host's network so that they can reach its loopback, and they listen only there.
name: netty-rdma-dashboards
services:
  prometheus:
    image: prom/prometheus:v3.5.0
    network_mode: host
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=127.0.0.1:9090
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yml:/etc/prometheus/alerts.yml:ro
  grafana:
    image: grafana/grafana:12.1.0
    network_mode: host
    environment:
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/netty-rdma.json
    volumes:
      - ./grafana/datasources.yml:/etc/grafana/provisioning/datasources/netty-rdma.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/netty-rdma.yml:ro
      - ./grafana/netty-rdma.json:/etc/grafana/dashboards/netty-rdma.json:ro
