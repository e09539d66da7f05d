server: shop
needs:
  - {tool: get_order, arguments: [order_id]}
invoke: {tool: sales_report, arguments: {month: "2026-03"}}
read: {invoke: [revenue]}
