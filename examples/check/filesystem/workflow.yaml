server: filesystem
needs:
  - {tool: write_file, arguments: [path, content]}
  - {tool: edit_file, arguments: [path, edits]}
invoke: {tool: list_allowed_directories}
identify: {tool: read_text_file, arguments: {path: release.txt}, path: id, equals: note-1}
read: {invoke: [content], identify: [content]}
prerequisites:
  - name: a folder for the notes
    tool: create_directory
    requires:
      - {name: an allowed directory, owner: human}
