# A single-node Apache Kafka for trying stream-nb with Docker:
#
#     docker compose up -d        then pass --bootstrap 127.0.0.1:9092
#
# UNTESTED: the project's tests do not use Docker. `make kafka` starts the broker that they do use.
services:
  kafka:
    # The image's own defaults make one node that advertises localhost:9092 and allows transactions.
    image: apache/kafka:4.4.0
    ports:
      - "127.0.0.1:9092:9092"
