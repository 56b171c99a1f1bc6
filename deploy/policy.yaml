# yaml-language-server: $schema=../policy.schema.json
# The presets that the alerts in prometheus/rules.yml name in their spillway_preset label.
presets:
  # The heaviest callers give way first.
  overloaded:
    limits: { ip: 50/s }
  under-attack:
    limits: { ip: 100/min }
    degrade: [recommendations]
