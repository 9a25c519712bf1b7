<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>{{ feed_url }}</id>
  <title type="text">{{ title }} · {{ brand }}</title>
  <link rel="self" type="application/atom+xml" href="{{ feed_url }}"/>
  <link rel="alternate" type="text/html" href="{{ page_url }}"/>
  <updated>{{ updated|format_iso }}</updated>
  <author><name>{{ brand }}</name></author>
  <generator version="{{ version }}">Dewline</generator>
  {% for entry in entries %}
  <entry>
    <id>{{ entry.id }}</id>
    <title type="text">{{ entry.title }}</title>
    <link href="{{ entry.url|safe_href }}"/>
    {% if entry.published %}
    <published>{{ entry.published|format_iso }}</published>
    {% endif %}
    <updated>{{ (entry.updated or updated)|format_iso }}</updated>
    <summary type="text">{{ entry.summary }}</summary>
  </entry>
  {% endfor %}
</feed>
