groups:
  - name: netty-rdma
    rules:
      - alert: NettyRdmaStuckOnTcp
        expr: sum without (loop, lane, device) (netty_rdma_fallback_connections) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has {{ $value }} connections on TCP that should be on a better lane"
          description: See netty_rdma_fallbacks_total for the reason, or run the info command against the peer.

      # A rare status has no series until its first error, which increase() cannot see; the second clause can.
      - alert: NettyRdmaCompletionErrors
        expr: |
          sum without (loop) (
            increase(netty_rdma_completion_errors_total[10m]) > 0
            or (netty_rdma_completion_errors_total > 0 unless netty_rdma_completion_errors_total offset 10m)
          )
        labels:
          severity: warning
        annotations:
          summary: "Work requests on {{ $labels.device }} of {{ $labels.instance }} failed with {{ $labels.status }}"
          description: A peer died or the path to it is faulty. See netty_rdma_port_events_total and the log.

      - alert: NettyRdmaMemlockNearlyUsed
        expr: netty_rdma_pinned_used_bytes / netty_rdma_pinned_limit_bytes > 0.9
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has pinned {{ $value | humanizePercentage }} of what it may"
          description: At the limit, new loops fall back to TCP. Raise the memlock limit or netty.rdma.pinnedMemory.
