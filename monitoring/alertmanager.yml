# Sends hooklag's alerts to Slack, and the critical ones to DingTalk as well.
route:
  receiver: slack
  # One fault raises several alerts on its host. They come as one message.
  group_by: [instance]
  group_wait: 30s
  repeat_interval: 4h
  routes:
    - receiver: dingtalk
      matchers: ['severity="critical"']
      continue: true
    - receiver: slack

# A wrong clock shifts the lags that start on the sender's clock.
inhibit_rules:
  - source_matchers: ['alertname="HooklagClockDrift"']
    target_matchers: ['alertname="HooklagLagHigh"', 'lag=~"edge|delivery"']
    equal: [instance]

receivers:
  - name: slack
    slack_configs:
      # This file holds the URL of a Slack incoming webhook.
      - api_url_file: /etc/prometheus/slack-webhook-url
        send_resolved: true
        title: 'hooklag on {{ or .CommonLabels.host .CommonLabels.instance }}: {{ .Status }}'
        text: |-
          {{ range .Alerts }}{{ .Annotations.summary }}. {{ .Annotations.description }}
          {{ end }}

  # DingTalk's robots take a format of their own. prometheus-webhook-dingtalk translates, and
  # holds the robot's token and secret under a target, here named "payments".
  - name: dingtalk
    webhook_configs:
      - url: http://127.0.0.1:8060/dingtalk/payments/send
        send_resolved: true
