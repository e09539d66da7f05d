version: 1
tasks:
  - id: carriers
    request: Which carrier can ship an order?
    tools: [shop__ship_order]
    answer: {contains: [courier]}
