"""Change notifications from sites: pings, IndexNow, WebSub and submissions."""
