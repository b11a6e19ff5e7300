<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>{{ address("threads") }}</id>
  <title>{{ room.label | one_line(80) }}</title>
  <updated>{{ updated | iso }}</updated>
  <link rel="self" href="{{ address('feed.xml') }}"/>
  <link href="{{ address('threads') }}"/>
  {% for view in views %}
  {% set first, page = view.messages[0].message, address("threads/%d" % view.number) %}
  <entry>
    <id>{{ page }}</id>
    <link href="{{ page }}"/>
    <title>{{ view.summary.title or "Thread %d" % view.number }}</title>
    <author><name>{{ first.speaker }}</name></author>
    <published>{{ first.time | iso }}</published>
    <updated>{{ view.messages[-1].message.time | iso }}</updated>
    <category term="{{ view.summary | state_label }}"/>
    <summary>{% for part in view.summary | parts_of %}{{ part.label }} {{ part.quote.message.speaker }}: “{{ part.quote.text }}”{{ " " if not loop.last }}{% endfor %}{{ " (A program picked these quotes.)" if not view.summary.checked }}</summary>
  </entry>
  {% endfor %}
</feed>
