-- What is being done to the resource that an event is about, so that no client has to read its message.
ALTER TABLE events ADD action text;
