server: memory
needs:
  - {tool: add_observations, arguments: [observations]}
  - {tool: create_relations, arguments: [relations]}
invoke: {tool: read_graph}
identify:
  tool: open_nodes
  arguments: {names: [checkout]}
  path: entities[0].name
  equals: checkout
read:
  invoke: [entities, relations]
  identify: ["entities[0].observations"]
prerequisites:
  - {name: the entity exists, tool: create_entities}
