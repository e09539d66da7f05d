# Served in place of each tool's description, once listed under `overlays:` in the config.
# In a field, nothing from TODO: or UNVERIFIED: onwards is served. Replace each question with
# its answer. Check each unverified claim, then delete the marker or the claim.
# `toolsift rewrite` keeps what you change.
version: 1
tools:

  tracker__list_clients:
    fingerprint: "0aab052704dc33b5-3f6304"
    neighbours: tracker__list_users, tracker__get_client, tracker__search_users
    purpose: |-
      List clients.
      These are the companies that we work for and bill. Returns each one's id, name and payment
      terms.
    drafted_by: rules
    checksums: "08c576bc503e"

  tracker__get_client:
    fingerprint: "e08b5cb6f28c4440-737c3d"
    neighbours: tracker__get_user, tracker__list_clients, tracker__get_project
    purpose: |-
      Get a client.
      Returns the company's name, and its payment terms: the days it has to pay an invoice.
    drafted_by: rules
    checksums: "08c568ae12ef"

  tracker__list_projects:
    fingerprint: "c34a275407ef33d7-b95f98"
    neighbours: tracker__get_project, tracker__create_project, tracker__list_tasks
    purpose: |-
      List projects.
      A project is one engagement for a client. Returns each one's id, name and client, archived
      ones too.
    drafted_by: rules
    checksums: "08c5d8cd52de"

  tracker__get_project:
    fingerprint: "649d73c2a07f1c3c-cd86c3"
    neighbours: tracker__create_project, tracker__list_projects, tracker__archive_project
    purpose: |-
      Get a project.
      Returns its name, the id of its client and whether it is archived, but not its tasks.
    drafted_by: rules
    checksums: "08c50e274b45"

  tracker__create_project:
    fingerprint: "03d05ced6f3c1ac6-be52d2"
    neighbours: tracker__get_project, tracker__archive_project, tracker__create_task
    purpose: |-
      Create a project.
      It starts a new engagement for an existing client, with no tasks. Returns it with its id.
    drafted_by: rules
    checksums: "08c56036ccdb"

  tracker__archive_project:
    fingerprint: "1dde1ac7066e5e80-89c9e3"
    neighbours: tracker__get_project, tracker__create_project, tracker__list_projects
    purpose: |-
      Archive a project.
      This closes a finished engagement. Its tasks and logged time are kept.
    drafted_by: rules
    checksums: "08c5032ea55a"

  tracker__list_tasks:
    fingerprint: "52c7861cf92111ef-e66314"
    neighbours: tracker__get_task, tracker__list_entries, tracker__list_projects
    purpose: |-
      List tasks.
      A task is a to-do or ticket in a project. Returns each one's title, status, assignee and due
      date.
    parameters:
      status: |-
        Only tasks that are `open`, or only those that are `done`.
    drafted_by: rules
    checksums: "08c5130479e8 17b3ab7d9d10"

  tracker__get_task:
    fingerprint: "ea45ec1ba879658a-edf86c"
    neighbours: tracker__create_task, tracker__list_tasks, tracker__update_task
    purpose: |-
      Get a task.
      Returns the ticket's title, status, assignee and due date, but not its comments.
    drafted_by: rules
    checksums: "08c5c33c3012"

  tracker__create_task:
    fingerprint: "99fd78a99337aee0-d972b6"
    neighbours: tracker__get_task, tracker__create_entry, tracker__update_task
    purpose: |-
      Create a task.
      It adds an open, unassigned to-do or ticket to a project. Returns it with its id.
    parameters:
      due: |-
        The deadline, as YYYY-MM-DD.
    drafted_by: rules
    checksums: "08c50ce22ede b7cca4d961d9"

  tracker__update_task:
    fingerprint: "29ffef6de6afd875-9145f7"
    neighbours: tracker__get_task, tracker__create_task, tracker__delete_task
    purpose: |-
      Update a task.
      It marks a ticket done, reopens it or assigns it to someone else. Other fields stay as they
      are.
    parameters:
      status: |-
        `done` finishes the task, and `open` reopens it.
    drafted_by: rules
    checksums: "08c5ff9496df 17b3ab7d9d10"

  tracker__delete_task:
    fingerprint: "0575081075cb2cae-a8f70d"
    neighbours: tracker__update_task, tracker__get_task, tracker__create_task
    purpose: |-
      Delete a task.
      It removes a ticket that should not exist. To finish one, use update_task.
    limitations: |-
      This cannot be undone. Its comments and logged time are kept.
    drafted_by: rules
    checksums: "08c5cef5efe3 78b23789a2a5"

  tracker__list_comments:
    fingerprint: "2fd88b1240039d78-1bc266"
    neighbours: tracker__create_comment, tracker__list_entries, tracker__list_tasks
    purpose: |-
      List comments.
      Returns the discussion on one task: the text of each note, oldest first.
    drafted_by: rules
    checksums: "08c5d11e2a8b"

  tracker__create_comment:
    fingerprint: "06252a663f67c45a-269ed6"
    neighbours: tracker__list_comments, tracker__create_entry, tracker__create_task
    purpose: |-
      Create a comment.
      It posts a note to the discussion on a task. Nobody is notified.
    drafted_by: rules
    checksums: "08c53e7da7ef"

  tracker__list_entries:
    fingerprint: "c1914c1c0a82e904-839d96"
    neighbours: tracker__list_tasks, tracker__list_users, tracker__list_projects
    purpose: |-
      List entries.
      An entry is a line of the timesheet. Returns the minutes that each person logged on each
      task.
    drafted_by: rules
    checksums: "08c575930cfc"

  tracker__create_entry:
    fingerprint: "a4b34f1f1ab2e6ba-e562d5"
    neighbours: tracker__create_task, tracker__create_project, tracker__create_comment
    purpose: |-
      Create an entry.
      It logs time that a person spent on a task in the timesheet. Returns the entry with its id.
    parameters:
      duration: |-
        The time spent, in minutes.
    drafted_by: rules
    checksums: "08c56baef682 391ed9457f56"

  tracker__list_users:
    fingerprint: "7b3e46a66d4ce98c-655eeb"
    neighbours: tracker__search_users, tracker__list_clients, tracker__get_user
    purpose: |-
      List users.
      Returns the id, name and email of everyone on our team. Clients are not users.
    do_not_use_when: |-
      you are looking for one person (search_users).
    drafted_by: rules
    checksums: "08c5da6fea8d d8c9d0c8bb59"

  tracker__get_user:
    fingerprint: "7b2f8bf5b92c65b5-87fecb"
    neighbours: tracker__get_client, tracker__search_users, tracker__list_users
    purpose: |-
      Get a user.
      Returns the name and email of the team member with that id, such as a task's assignee.
    drafted_by: rules
    checksums: "08c57d6a0e7f"

  tracker__search_users:
    fingerprint: "b31723f0ce7dbc5a-ba1d5f"
    neighbours: tracker__list_users, tracker__get_user, tracker__search_pages
    purpose: |-
      Search users.
      It finds a colleague by part of a name or an email. Returns every match, with its id.
    drafted_by: rules
    checksums: "08c593892513"

  tracker__search_pages:
    fingerprint: "9dba10b900781cd3-2cf17e"
    neighbours: tracker__get_page, tracker__search_users, tracker__list_entries
    purpose: |-
      Search pages.
      These are the wiki's guides and policies. Returns the id and title of every match, but not
      its text.
    drafted_by: rules
    checksums: "08c50537f289"

  tracker__get_page:
    fingerprint: "99dd6ea21773c7c8-631f78"
    neighbours: tracker__search_pages, tracker__get_user, tracker__get_client
    purpose: |-
      Get a page.
      Returns the title and full text of one wiki article. search_pages gives its id.
    drafted_by: rules
    checksums: "08c5d1394aa5"
