mcpServers:
  orders: {command: python, args: [server.py]}

mode: direct

composites:
  orders__order_status:
    description: >-
      Say where an order is, what is in it, who ordered it and whether it is paid.
      Use it when you have an order id; to find one, use orders__customer_orders.
    parameters:
      order_id: {type: string, description: "Such as ord_7."}
    steps:
      order: {tool: orders__get_order, arguments: {order_id: "{{ params.order_id }}"}}
      lines: {tool: orders__list_order_lines, arguments: {order_id: "{{ params.order_id }}"}}
      payment: {tool: orders__get_payment, arguments: {order_id: "{{ params.order_id }}"}}
      shipment: {tool: orders__get_shipment, arguments: {order_id: "{{ params.order_id }}"}}
      customer: {tool: orders__get_customer, arguments: {customer_id: "{{ order.customer_id }}"}}
      products:
        tool: orders__get_product
        for_each: lines.data
        arguments: {product_id: "{{ item.product_id }}"}
        keep: {name: result.name, quantity: item.quantity}
      events:
        tool: orders__list_tracking_events
        when: shipment.status == 'in_transit'
        arguments: {shipment_id: "{{ shipment.id }}"}
    returns:
      status: order.status
      total: order.total
      payment: payment.status
      customer: "customer.{name: name, city: address.city}"
      items: products
      carrier: shipment.carrier
      last_seen: "events.data[-1].{place: place, at: created_at}"
    replaces: [orders__get_*, orders__list_order_lines, orders__list_tracking_events]

  orders__customer_orders:
    description: >-
      List a customer's latest orders, with each one's total and the state of its payment.
      Use it when you have an email address and no order id.
    parameters:
      email: {type: string, description: The customer's email address.}
      limit: {type: integer, minimum: 1, maximum: 20, default: 3, description: How many orders.}
    steps:
      customers: {tool: orders__search_customers, arguments: {email: "{{ params.email }}"}}
      orders:
        tool: orders__list_orders
        when: customers.data
        arguments: {customer_id: "{{ customers.data[0].id }}", limit: "{{ params.limit }}"}
      paid:
        tool: orders__get_payment
        for_each: orders.data
        arguments: {order_id: "{{ item.id }}"}
        keep: {id: item.id, status: item.status, total: item.total, payment: result.status}
    returns:
      customer: customers.data[0].name || 'nobody has that address'
      orders: paid
    replaces: [orders__search_customers, orders__list_orders]

  orders__product_availability:
    description: Give the price and the units in stock of the products with a name.
    parameters:
      name: {type: string, minLength: 2, description: "Part of a name, such as lamp."}
    steps:
      products: {tool: orders__search_products, arguments: {query: "{{ params.name }}"}}
      stock:
        tool: orders__list_stock
        for_each: products.data
        max_items: 20
        arguments: {product_id: "{{ item.id }}"}
        keep: {name: item.name, price: item.price, in_stock: "sum(result.data[].available)"}
    returns: stock
    replaces: [orders__search_products, orders__list_stock]

  orders__cancel_order:
    description: >-
      Cancel an order that has not shipped, refund it in full and email the customer.
      It cannot be undone. For an order that has shipped it fails and changes nothing.
    parameters:
      order_id: {type: string, description: "Such as ord_7."}
      reason: {type: string, default: requested by the customer, description: For the refund.}
    steps:
      shipment: {tool: orders__get_shipment, arguments: {order_id: "{{ params.order_id }}"}}
      payment: {tool: orders__get_payment, arguments: {order_id: "{{ params.order_id }}"}}
      stop:
        tool: orders__cancel_shipment
        after: payment
        arguments: {shipment_id: "{{ shipment.id }}"}
      refund:
        tool: orders__create_refund
        after: stop
        arguments:
          payment_id: "{{ payment.id }}"
          amount: "{{ payment.amount }}"
          reason: "{{ params.reason }}"
      order:
        tool: orders__update_order
        after: stop
        arguments: {order_id: "{{ params.order_id }}", status: cancelled}
      email:
        tool: orders__send_email
        arguments:
          customer_id: "{{ order.customer_id }}"
          subject: "{{ order.id }} is cancelled: {{ refund.amount }} EUR refunded"
    returns: {status: order.status, refunded: refund.amount, emailed: email.to}
    replaces: [orders__cancel_shipment, orders__create_refund, orders__update_order, orders__send_email]
