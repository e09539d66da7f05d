# Run it at the top of a repository that has a branch named main.
server: git
needs:
  - {tool: git_commit, arguments: [repo_path, message]}
invoke: {tool: git_log, arguments: {repo_path: ., max_count: 5}}
identify:
  tool: git_branch
  arguments: {repo_path: ., branch_type: local}
  path: text
  pattern: '(?m)^[*+ ] (main)$'
  equals: main
read: {invoke: [Commit, Message]}
prerequisites:
  - name: staged changes
    tool: git_add
    requires:
      - {name: edited files, owner: human}
