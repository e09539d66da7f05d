"""An office suite: calendar, mail and documents."""

from typing import Annotated

from toolsift.demo.servers.kit import PEOPLE, DemoServer, Row, Table, about

server = DemoServer("office", "An office suite: calendar, mail and shared documents.")

_TOPICS = ("Budget", "Roadmap", "Hiring", "Supplier contract")

events = Table(
    "evt",
    (
        {"title": f"{topic} review", "day": "2026-03-02", "hour": 9 + 2 * n, "guests": PEOPLE[n::3]}
        for n, topic in enumerate(_TOPICS)
    ),
)
mail = Table(
    "msg",
    (
        {"folder": "inbox", "with": f"{person}@example.com", "subject": topic, "body": "See you."}
        for person, topic in zip(PEOPLE, _TOPICS, strict=False)
    ),
)
documents = Table("doc", ({"title": t, "text": f"Notes on: {t}.", "readers": []} for t in _TOPICS))

Day = Annotated[str, about("The date, as YYYY-MM-DD.", "2026-03-02")]
Hour = Annotated[int, about("When it starts, from 0 to 23.", 14)]
EventId = Annotated[str, about("The event's id, from list_events.", "evt_1")]
MessageId = Annotated[str, about("The message's id, from search_email.", "msg_1")]
DocumentId = Annotated[str, about("The document's id, from search_documents.", "doc_1")]
Address = Annotated[str, about("An email address.", "dara@example.com")]
Text = Annotated[str, about("Plain text.", "Thank you, that works for me.")]
Words = Annotated[str, about("Words to look for.", "budget")]


@server.reads
def list_events(day: Day) -> Row:
    """Show the calendar's meetings on one day.

    Do not use when: you are looking for an opening; use find_free_time.
    """
    return {"events": events.where(day=day)}


@server.reads
def find_free_time(day: Day) -> Row:
    """Find the hours of a day in which everybody is available to meet.

    Limitations: only whole hours, from 9 to 17.
    """
    busy = {event["hour"] for event in events.where(day=day)}
    return {"free_hours": [hour for hour in range(9, 17) if hour not in busy]}


@server.writes
def create_event(
    title: Annotated[str, about("What the meeting is about.", "Planning")],
    day: Day,
    hour: Hour,
    guests: Annotated[list[str], about("User names to invite.", ["ada", "bo"])],
) -> Row:
    """Schedule a meeting: book it in the calendar and invite its guests.

    Limitations: it lasts one hour, and clashes are not checked.
    """
    return events.add(title=title, day=day, hour=hour, guests=guests)


@server.writes
def reschedule_event(event_id: EventId, day: Day, hour: Hour) -> Row:
    """Move a meeting to another day or hour. Its guests stay invited."""
    return events.change(event_id, day=day, hour=hour)


@server.destroys
def cancel_event(event_id: EventId) -> Row:
    """Call a meeting off, and take it out of the calendar."""
    return events.delete(event_id)


@server.reads
def search_email(text: Words) -> Row:
    """Find mail in the inbox or the archive by sender, subject or content."""
    return {"messages": mail.containing(text)}


@server.writes
def send_email(
    to: Address, subject: Annotated[str, about("One line.", "Hello")], body: Text
) -> Row:
    """Send a new email.

    Do not use when: answering a message; use reply_to_email, which keeps the thread.
    Limitations: one recipient, and no attachments.
    """
    return mail.add(**{"folder": "sent", "with": to, "subject": subject, "body": body})


@server.writes
def reply_to_email(message_id: MessageId, body: Text) -> Row:
    """Answer an email in its own thread."""
    first = mail.get(message_id)
    return send_email(first["with"], f"Re: {first['subject']}", body)


@server.writes
def archive_email(message_id: MessageId) -> Row:
    """Move an email out of the inbox."""
    return mail.change(message_id, folder="archive")


@server.reads
def search_documents(text: Words) -> Row:
    """Find shared documents and notes by their title or content.

    Returns: ids and titles only; read_document gives the text.
    """
    return {"documents": [{"id": d["id"], "title": d["title"]} for d in documents.containing(text)]}


@server.reads
def read_document(document_id: DocumentId) -> Row:
    """Read the whole text of one document."""
    return documents.get(document_id)


@server.writes
def create_document(title: Annotated[str, about("Its name.", "Minutes")], text: Text) -> Row:
    """Write a new document or note. It is private until it is shared."""
    return documents.add(title=title, text=text, readers=[])


@server.writes
def share_document(document_id: DocumentId, reader: Address) -> Row:
    """Give somebody access to read a document."""
    return documents.change(document_id, readers=[*documents.get(document_id)["readers"], reader])


@server.destroys
def delete_document(document_id: DocumentId) -> Row:
    """Delete a document for everybody.

    Limitations: there is no bin to restore it from.
    """
    return documents.delete(document_id)
