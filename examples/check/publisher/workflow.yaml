server: publisher
needs:
  - {tool: publish_article, arguments: [article_id]}
invoke: {tool: scan_portfolio, arguments: {}}
identify: {tool: get_article, arguments: {id: a-17}, path: id, equals: a-17}
read: {invoke: [scan_id], identify: [title]}
prerequisites:
  - {name: editor approval, owner: human}
