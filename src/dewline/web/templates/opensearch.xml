<?xml version="1.0" encoding="utf-8"?>
<OpenSearchDescription xmlns="http://a9.com/-/spec/opensearch/1.1/">
  <ShortName>{{ brand[:16] }}</ShortName>
  <Description>Search {{ brand }}</Description>
  <InputEncoding>UTF-8</InputEncoding>
  <Image type="image/svg+xml">{{ context.build_absolute_url("/static/icon.svg") }}</Image>
  <Url type="text/html" template="{{ context.build_absolute_url('/search') }}?q={searchTerms}"/>
  <Url type="application/atom+xml" template="{{ context.build_absolute_url('/search') }}?q={searchTerms}&amp;format=atom"/>
  <Url type="application/x-suggestions+json" rel="suggestions" template="{{ context.build_absolute_url('/api/complete') }}?q={searchTerms}"/>
  <Url type="application/opensearchdescription+xml" rel="self" template="{{ context.build_absolute_url('/opensearch.xml') }}"/>
</OpenSearchDescription>
