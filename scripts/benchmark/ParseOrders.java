import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import java.io.IOException;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.common.errors.SerializationException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.Record;

/**
 * Kafka Streams, exactly once and with a thread for each core, doing nothing but parse orders.
 *
 * <p>It takes an address, a topic, a number of records and a folder, and prints the records a second. The
 * first fifth are left out of that, for the JVM to compile its code.
 */
public class ParseOrders {
    public static class Line {
        public String item, title;
        public double quantity, price;
    }

    public static class Order {
        public String id;
        public long time;
        public Line[] items;
    }

    static final ObjectReader ORDERS =
            new ObjectMapper().disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES).readerFor(Order.class);

    static Order parse(String topic, byte[] json) {
        try {
            return ORDERS.readValue(json);
        } catch (IOException error) {
            throw new SerializationException(error);
        }
    }

    public static void main(String[] words) throws InterruptedException {
        long total = Long.parseLong(words[2]), untimed = total / 5;
        var parsed = new AtomicLong();
        CountDownLatch warm = new CountDownLatch(1), done = new CountDownLatch(1);

        class Count implements Processor<byte[], Order, Void, Void> {
            @Override
            public void process(Record<byte[], Order> order) {
                long count = parsed.incrementAndGet();
                if (count == untimed) warm.countDown();
                if (count == total) done.countDown();
            }
        }

        var topology = new Topology()
                .addSource("orders", new ByteArrayDeserializer(), ParseOrders::parse, words[1])
                .addProcessor("count", Count::new, "orders");
        var settings = new Properties();
        settings.putAll(Map.of(
                "bootstrap.servers", words[0],
                "application.id", "parse-" + words[1],
                "state.dir", words[3],
                "processing.guarantee", "exactly_once_v2",
                "num.stream.threads", Runtime.getRuntime().availableProcessors()));
        new KafkaStreams(topology, settings).start();

        warm.await();
        long began = System.nanoTime();
        done.await();
        System.out.println((total - untimed) / ((System.nanoTime() - began) / 1e9));
        Runtime.getRuntime().halt(0);
    }
}
