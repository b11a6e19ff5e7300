<?xml version="1.0" encoding="utf-8"?>
<sitemapindex xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
{% for address in addresses %}
<sitemap><loc>{{ address }}</loc></sitemap>
{% endfor %}
</sitemapindex>
