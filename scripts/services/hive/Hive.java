import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.txn.service.AcidTxnCleanerService;
import org.apache.hive.service.server.HiveServer2;

public class Hive {
  public static void main(String[] args) {
    HiveServer2.main(args);
    keepRemovingEndedTransactions();
  }

  /** An embedded metastore never does. Each statement adds one and reads them all, so Hive would get ever slower. */
  static void keepRemovingEndedTransactions() {
    var cleaner = new AcidTxnCleanerService();
    cleaner.setConf(new HiveConf());
    Executors.newSingleThreadScheduledExecutor().scheduleWithFixedDelay(cleaner, 0, 5, TimeUnit.SECONDS);
  }
}
