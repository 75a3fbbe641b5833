# promtool test rules alerts-test.yml
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'netty_rdma_fallback_connections{instance="stuck", loop="0"}', values: 2x30}
      - {series: 'netty_rdma_fallback_connections{instance="recovered", loop="0"}', values: 2x12 0x18}
      - {series: 'netty_rdma_completion_errors_total{instance="failing", lane="rc", status="retry_exc_err"}', values: 0x15 1x15}
      - {series: 'netty_rdma_completion_errors_total{instance="first", lane="rc", status="rem_access_err"}', values: _x15 1x15}
      - {series: 'netty_rdma_completion_errors_total{instance="long_ago", lane="rc", status="retry_exc_err"}', values: 0 1x30}
      - {series: 'netty_rdma_pinned_used_bytes{instance="full"}', values: 95x30}
      - {series: 'netty_rdma_pinned_limit_bytes{instance="full"}', values: 100x30}
      - {series: 'netty_rdma_pinned_used_bytes{instance="roomy"}', values: 85x30}
      - {series: 'netty_rdma_pinned_limit_bytes{instance="roomy"}', values: 100x30}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="NettyRdmaStuckOnTcp", instance="stuck"}', value: 1}
          - {labels: '{alertname="NettyRdmaCompletionErrors", instance="failing"}', value: 1}
          - {labels: '{alertname="NettyRdmaCompletionErrors", instance="first"}', value: 1}
          - {labels: '{alertname="NettyRdmaMemlockNearlyUsed", instance="full"}', value: 1}
