import java.io.File;
import java.io.FileInputStream;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.codehaus.mojo.animal_sniffer.SignatureChecker;
import org.codehaus.mojo.animal_sniffer.logging.PrintWriterLogger;

/** ApiCheck SIGNATURE JAR FOLDER: prints each reference to something that the platform lacks. */
public final class ApiCheck {
  public static void main(String[] arguments) throws Exception {
    // The jar's own packages, and AWT, which JNA touches only on desktops.
    Set<String> ignored = new HashSet<>(List.of("dev.deploytool.*", "org.tensorflow.*", "com.sun.jna.*"));
    ignored.addAll(List.of("java.awt.*", "javax.swing.*"));
    SignatureChecker checker =
        new SignatureChecker(new FileInputStream(arguments[0]), ignored, new PrintWriterLogger(System.out));
    checker.setSourcePath(List.of());
    checker.process(new File[] {new File(arguments[1]), new File(arguments[2])});
  }
}
