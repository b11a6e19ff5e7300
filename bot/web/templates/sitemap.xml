<?xml version="1.0" encoding="utf-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
{% for number, time in times.items() %}
<url><loc>{{ threads }}/{{ number }}</loc><lastmod>{{ time | iso }}</lastmod></url>
{% else %}
{# A sitemap may not be empty. #}
<url><loc>{{ threads }}</loc></url>
{% endfor %}
</urlset>
