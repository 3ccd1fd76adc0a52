<?xml version="1.0" encoding="UTF-8"?>
<!-- The jars that Tocsin needs beside Flink's own. Nothing is built from this file. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>tocsin</groupId>
  <artifactId>jars</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <profiles>
    <profile>
      <id>flink</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.flink</groupId>
          <artifactId>flink-sql-connector-kafka</artifactId>
          <version>5.0.0-2.2</version>
          <exclusions>
            <exclusion>
              <groupId>*</groupId>
              <artifactId>*</artifactId>
            </exclusion>
          </exclusions>
        </dependency>
        <!-- Flink has the other codecs that a producer may choose, but not this one. -->
        <dependency>
          <groupId>com.github.luben</groupId>
          <artifactId>zstd-jni</artifactId>
          <version>1.5.6-10</version>
        </dependency>
      </dependencies>
    </profile>

    <profile>
      <id>broker</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.kafka</groupId>
          <artifactId>kafka_2.13</artifactId>
          <version>4.2.0</version>
        </dependency>
        <dependency>
          <groupId>org.slf4j</groupId>
          <artifactId>slf4j-simple</artifactId>
          <version>1.7.36</version>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
