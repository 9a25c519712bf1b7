-- HostChangeStats of each host, as MessagePack.
CREATE TABLE host_stats (host INTEGER PRIMARY KEY, packed BLOB NOT NULL) STRICT;

-- PageVolatility of each page that has changed, as MessagePack.
CREATE TABLE volatility (page INTEGER PRIMARY KEY, packed BLOB NOT NULL) STRICT;
