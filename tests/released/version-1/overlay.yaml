# Served in place of each tool's description, once listed under `overlays:` in the config.
# In a field, nothing from TODO: or UNVERIFIED: onwards is served. Replace each question with
# its answer. Check each unverified claim, then delete the marker or the claim.
# `toolsift rewrite` keeps what you change.
version: 1
tools:

  shop__ship_order:
    fingerprint: "8a06330b22967258"
    neighbours: shop__list_orders, shop__refund_order, shop__adjust_stock
    purpose: |-
      Hand an order's parcel to a carrier, and mark it as shipped.
      TODO: What exactly does it act on, and what comes back?
    use_when: |-
      TODO: Which requests call for it?
    do_not_use_when: |-
      TODO: When is list_orders or refund_order the better choice? Name it.
    limitations: |-
      TODO: What does it not cover, return or change? Is there a cap?
    parameters:
      carrier: |-
        Who delivers.
        TODO: What does it mean, in what form, and what does it change?
    drafted_by: rules
    checksums: "08c58668f379 e409785a7ea9 d8c9d81be7cc 78b25e29f34e a3a1c4d78be7"
