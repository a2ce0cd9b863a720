<?xml version="1.0" encoding="UTF-8"?>
<!-- `mvn dependency:copy-dependencies` puts the jars that CheckClient.java needs in target/dependency. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>artemis-flow</groupId>
  <artifactId>check-client</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <!-- Releases before 2.50.0 are in org.apache.activemq. -->
    <artemis.group>org.apache.artemis</artemis.group>
    <artemis.version>2.57.0</artemis.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>${artemis.group}</groupId>
      <artifactId>artemis-core-client</artifactId>
      <version>${artemis.version}</version>
    </dependency>
  </dependencies>
</project>
