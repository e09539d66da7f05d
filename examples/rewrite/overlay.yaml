# Served in place of each tool's description, once listed under `overlays:` in the config.
# In a field, nothing from TODO: or UNVERIFIED: onwards is served. Replace each question with
# its answer. Check each unverified claim, then delete the marker or the claim.
# `toolsift rewrite` keeps what you change.
version: 1
tools:

  acme__search_kb:
    fingerprint: "5968e832e2a1d184"
    neighbours: acme__search_crm
    purpose: |-
      Search the help center's articles: how-to guides, product documentation and troubleshooting.
    use_when: |-
      the user asks how the product works, how to configure it or how to solve a problem.
    do_not_use_when: |-
      the question is about a customer or a deal (search_crm).
    limitations: |-
      published articles only; no support tickets.
    parameters:
      q: |-
        Words to look for in titles and bodies.
    drafted_by: rules
    checksums: "08c5d0191b7a e4096249e138 d8c9dd30d40f 78b25e29f34e 71b5ab7d9d10"

  acme__search_crm:
    fingerprint: "9e572e6a5ec5d952"
    neighbours: acme__search_kb
    purpose: |-
      Search customer records: companies, their contacts, sales deals and contracts.
    use_when: |-
      the user asks about a customer, a prospect, a person who works there or a sale.
    do_not_use_when: |-
      the question is about how the product works (search_kb).
    limitations: |-
      active customers and prospects only; no invoices.
    parameters:
      q: |-
        A name, or words to look for in any field.
    drafted_by: rules
    checksums: "08c5dbfd1acf e409a57de818 d8c934eeb635 78b25e29f34e 71b5ab7d9d10"
