import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.*;

/** Takes pairs of a umask and a path, and creates each file and its directory with Hadoop's own client. */
public class HadoopClient {
  public static void main(String[] args) throws Exception {
    for (int i = 0; i < args.length; i += 2) {
      var conf = new Configuration();
      conf.set("fs.permissions.umask-mode", args[i]);
      try (var fs = FileSystem.newInstance(conf)) {
        var file = new Path(args[i + 1]);
        fs.mkdirs(file.getParent());
        fs.create(file).close();
      }
    }
  }
}
