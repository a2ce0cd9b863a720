import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.FullHttpRequest;
import io.netty.handler.codec.http.FullHttpResponse;
import io.netty.handler.codec.http.HttpObjectAggregator;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpServerCodec;
import io.netty.handler.codec.http.HttpVersion;
import java.net.InetSocketAddress;
import org.apache.activemq.artemis.core.remoting.impl.netty.NettyAcceptor;
import org.apache.activemq.artemis.core.remoting.impl.netty.NettyConnector;

/** An acceptor with httpUpgradeEnabled binds no port. This stands in for the web server that hands it connections. */
final class HttpUpgrade extends SimpleChannelInboundHandler<FullHttpRequest> {
  private final NettyAcceptor acceptor;

  private HttpUpgrade(NettyAcceptor acceptor) {
    this.acceptor = acceptor;
  }

  static int listen(NettyAcceptor acceptor) throws InterruptedException {
    ServerBootstrap web = new ServerBootstrap().group(new NioEventLoopGroup(1)).channel(NioServerSocketChannel.class);
    web.childHandler(new ChannelInitializer<Channel>() {
      @Override
      protected void initChannel(Channel channel) {
        channel.pipeline().addLast(new HttpServerCodec(), new HttpObjectAggregator(1024), new HttpUpgrade(acceptor));
      }
    });
    return ((InetSocketAddress) web.bind("127.0.0.1", 0).sync().channel().localAddress()).getPort();
  }

  @Override
  protected void channelRead0(ChannelHandlerContext context, FullHttpRequest request) throws Exception {
    String key = request.headers().get(NettyConnector.SEC_ACTIVEMQ_REMOTING_KEY);
    FullHttpResponse response = new DefaultFullHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.SWITCHING_PROTOCOLS);
    response.headers().set("Upgrade", NettyConnector.ACTIVEMQ_REMOTING).set("Connection", "Upgrade")
        .set(NettyConnector.SEC_ACTIVEMQ_REMOTING_ACCEPT, NettyConnector.createExpectedResponse(NettyConnector.MAGIC_NUMBER, key));
    context.writeAndFlush(response);
    context.pipeline().remove(HttpServerCodec.class);
    context.pipeline().remove(HttpObjectAggregator.class);
    context.pipeline().remove(this);
    acceptor.transfer(context.channel());
  }
}
