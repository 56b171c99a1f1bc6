route:
  receiver: on-call
  group_by: [alertname, job]
  routes:
    - matchers: ['spillway_preset != ""']
      receiver: spillway
      group_wait: 1s
      group_interval: 10s
      # Renews the preset, which otherwise ends by itself after 5 hours.
      repeat_interval: 1h
      continue: true
    - receiver: on-call

receivers:
  # Add your pager or chat here. As it stands, nobody is told.
  - name: on-call

  # Either instance sets the preset for the whole fleet. Both are told, in case one is down.
  - name: spillway
    webhook_configs:
      - url: http://shop-1:3000/spillway/api/alerts
        send_resolved: true
        http_config: &admin
          authorization: { credentials_file: /run/secrets/spillway-admin-token }
      - url: http://shop-2:3000/spillway/api/alerts
        send_resolved: true
        http_config: *admin
