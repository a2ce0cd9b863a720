<?xml version="1.0" encoding="UTF-8"?>
<!-- Fetches one release of Artemis. tests/real_artemis.py sets the properties and compiles the sources against it. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>artemis-flow</groupId>
  <artifactId>real-artemis</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <artemis.group>org.apache.artemis</artemis.group>
    <artemis.version>2.57.0</artemis.version>
  </properties>

  <dependencies>
    <!-- Broker, Core client and JMS client. Its javax.jms flavour is the one that every release has. -->
    <dependency>
      <groupId>${artemis.group}</groupId>
      <artifactId>artemis-jms-server</artifactId>
      <version>${artemis.version}</version>
    </dependency>
  </dependencies>
</project>
