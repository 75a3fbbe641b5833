apiVersion: 1
providers:
  - name: netty-rdma
    options:
      path: /etc/grafana/dashboards
